from collections.abc import Iterable
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table


@dataclass
class Figure:
    protocol: str
    method: str
    metric: str
    value: float
    target: str = ""


def show(figures: Iterable[Figure]) -> None:
    """One table a protocol: a row for each method, a column for each metric."""
    protocols: dict[str, list[Figure]] = {}
    for figure in figures:
        protocols.setdefault(figure.protocol, []).append(figure)
    for protocol, its_figures in protocols.items():
        metrics = list(dict.fromkeys(figure.metric for figure in its_figures))
        rows: dict[str, dict[str, str]] = {}
        for figure in its_figures:
            rows.setdefault(figure.method, {})[figure.metric] = f"{figure.value:,.4g}"
        if targets := {figure.metric: figure.target for figure in its_figures if figure.target}:
            rows["Target"] = targets
        table = Table("Method", *metrics, title=protocol)
        for method, cells in rows.items():
            table.add_row(method, *(cells.get(metric, "") for metric in metrics))
        Console(width=170, markup=False).print(table)
