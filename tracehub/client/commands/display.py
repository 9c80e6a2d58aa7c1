"""JSON Lines, tables and progress bars."""

import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table

from tracehub.client.commands.messages import printable
from tracehub.client.streaming import OnProgress

_T = TypeVar("_T")

_UNBOUNDED = 10_000
_NEVER_FOLDED = 36  # characters, as in a trace's id


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def print_line(text: str = "") -> None:
    print(printable(text))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> None:
    """The first columns hold text, and the rest figures. Nothing is ever cut off."""
    columns = [
        Column(header, justify="left" if position < text_columns else "right", overflow="fold")
        for position, header in enumerate(headers)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(markup=False, emoji=False, highlight=False, width=_UNBOUNDED)
    if sys.stdout.isatty():
        # Only the longest text is folded to fit: a figure or an id split over lines is hard to read or copy.
        widths = {
            max(map(len, map(str, column.cells)), default=0): column for column in columns[:text_columns]
        }
        excess = console.measure(table).maximum - shutil.get_terminal_size().columns
        if excess > 0:
            widths[max(widths)].max_width = max(max(widths) - excess, _NEVER_FOLDED)
    with console.capture() as captured:
        console.print(table)
    sys.stdout.write(captured.get())


@contextmanager
def progress_bar(label: str, *, beside_output: bool = False) -> Iterator[OnProgress]:
    """Shown only on a terminal, and not where the command's own output scrolls through it."""
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(text_format_no_percentage="{task.completed:,.0f}"),
        TimeElapsedColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty() or (beside_output and sys.stdout.isatty()),
    )
    task = progress.add_task(label, total=None)
    with progress:
        yield lambda stage, done, total: progress.update(
            task, description=printable(stage), completed=done, total=total
        )


def with_progress(items: Iterable[_T], label: str) -> Iterator[_T]:
    """For a command that prints as it goes."""
    with progress_bar(label, beside_output=True) as on_progress:
        for count, item in enumerate(items, 1):
            yield item
            if count % 100 == 0:
                on_progress(label, count, None)
