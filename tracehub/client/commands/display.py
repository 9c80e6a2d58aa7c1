"""JSON Lines, tables and progress bars."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import msgspec
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from tracehub.client.commands.messages import printable
from tracehub.client.streaming import OnProgress

_T = TypeVar("_T")

_GAP = "  "


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def print_line(text: str = "") -> None:
    print(printable(text))


def print_paragraph(label: str, text: str) -> None:
    """Folded under its own start, at 80 columns in a pipe. A word is never cut."""
    width = max(shutil.get_terminal_size().columns - len(label), len(label), 1)
    lines = textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
    print(label + f"\n{' ' * len(label)}".join(lines))


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1, always_fit: bool = False
) -> None:
    """The first columns hold text, and the rest figures. A header may have two lines.

    Nothing is cut or folded. On a narrow terminal the widest text column shrinks, and a row whose text
    overruns it goes on in the next line. With `always_fit` that holds in a pipe too.
    """
    split = [header.rpartition("\n") for header in headers]
    head = [line for line in ([top for top, _, _ in split], [low for _, _, low in split]) if any(line)]
    body = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*head, *body, strict=True)]
    excess = sum(widths) + len(_GAP) * (len(widths) - 1) - shutil.get_terminal_size().columns
    if excess > 0 and (always_fit or sys.stdout.isatty()):
        widest = max(range(text_columns), key=widths.__getitem__)
        widths[widest] = max(widths[widest] - excess, *(len(line[widest]) for line in head))
    for row in [*head, ["-" * width for width in widths], *body]:
        line = ""
        for position, (cell, width) in enumerate(zip(row, widths, strict=True)):
            room = width - cell_len(cell)
            if room < 0:
                print(line + cell)
                line = " " * (cell_len(line) + width)
            else:
                line += cell + " " * room if position < text_columns else " " * room + cell
            line += _GAP
        print(line.rstrip())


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


def with_progress(items: Iterable[_T], label: str, *, beside_output: bool = True) -> Iterator[_T]:
    """By default, for a command that prints as it goes."""
    with progress_bar(label, beside_output=beside_output) as on_progress:
        for count, item in enumerate(items, 1):
            yield item
            if count % 100 == 0:
                on_progress(label, count, None)
