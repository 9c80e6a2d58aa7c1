"""The estimate of a run that holds executors, for 80 columns."""

from collections.abc import Sequence

from tracehub.client.commands.display import print_line, print_paragraph, print_table
from tracehub.exports.executors import (
    CHOICE_HEADERS,
    KEPT,
    STAGE_HEADERS,
    choice_rows,
    setting_rows,
    stage_row,
)
from tracehub.workflow.estimate import ExecutorsEstimate, TaskEstimate
from tracehub.workflow.types import Task
from tracehub.workflow.units import UNKNOWN


def print_executors(answer: ExecutorsEstimate | None, stages: Sequence[tuple[Task, TaskEstimate]]) -> None:
    if answer and answer.settings:
        for label, before, advice, basis in setting_rows(answer):
            was = f", was {before}" if before not in (advice, UNKNOWN) else ""
            # A warning says why a setting is kept.
            print_paragraph(f"{label + ':':<20}", KEPT if advice == KEPT else f"{advice}{was} ({basis})")
        print_line()
    if answer and answer.choices:
        print_table(CHOICE_HEADERS, choice_rows(answer))
        print_line()
    print_table(STAGE_HEADERS, (stage_row(task, each, task.id) for task, each in stages), text_columns=2)
