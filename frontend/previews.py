"""What the preview of an upload shows: each run's standing, and one run as each side will see it."""

from collections import Counter
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from frontend.charts.dag import Box, Drawing, draw_dag
from frontend.labels import task_labels
from tracehub.traces.ingest import anonymized_batches
from tracehub.traces.models import Trace, Upload, Visibility
from tracehub.traces.same_runs import under_known_keys
from tracehub.traces.showing import shared_form
from tracehub.traces.standings import Standing, State, standings, stored_traces
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import format_start

_LISTED_RUNS = 500
_READ_BATCHES = 4
_EXAMPLES = 10
_LETTERS = 20_000


class Row(NamedTuple):
    key: str
    run: Workflow
    standing: Standing

    @property
    def start(self) -> str:
        return format_start(self.run.start_time, mine=True)

    @property
    def instances(self) -> int:
        return sum(task.instances for task in self.run.tasks)

    @property
    def is_wanted(self) -> bool:
        return self.standing.state in (State.NEW, State.KNOWN)

    @property
    def stays_private(self) -> bool:
        exported = self.run.exported and self.run.exported.visibility
        return Visibility.PRIVATE in (self.standing.visibility, exported)


class SharedForm(NamedTuple):
    dag: Drawing
    document: str


def preview_of(upload: Upload) -> dict[str, Any]:
    runs = list(islice(chain.from_iterable(islice(anonymized_batches(upload), _READ_BATCHES)), _LISTED_RUNS))
    if not runs:
        return {}
    runs = under_known_keys(upload.workspace, runs)
    stored = stored_traces(Trace.objects.without_tasks(), upload.workspace, runs)
    standing = standings(upload.workspace, runs, stored)
    rows = [Row(key, run, standing[key]) for key, run in dict(runs).items()]
    wanted = [row for row in rows if row.is_wanted]
    example = max((row.run for row in (wanted or rows)[:_EXAMPLES]), key=lambda run: len(run.tasks))
    states = Counter(row.standing.state for row in rows)
    return {
        "rows": rows,
        "to_store": upload.found - len(runs) + len(wanted),
        "more_runs": upload.found - len(runs),
        "states": [(state, states[state]) for state in State if states[state]],
        "rekeyed": states[State.REKEYED],
        "shared_before": sum(row.standing.visibility == Visibility.SHARED for row in wanted),
        "staying_private": sum(row.stays_private for row in wanted),
        "tools": list(Counter(task.tool for row in rows for task in row.run.tasks if task.tool)),
        "own_dag": _bare_dag(rename_tasks(example, example.task_names or {})),
        "shared": _shared(replace(example, tasks=[replace(task, tool=None) for task in example.tasks])),
        "shared_with_tools": _shared(example) if any(task.tool for task in example.tasks) else None,
    }


def _shared(run: Workflow) -> SharedForm:
    shared = shared_form(replace(run, exported=None))
    document = msgspec.json.format(msgspec.json.encode(shared)).decode()
    return SharedForm(_bare_dag(shared), document[:_LETTERS] + "\n…" * (len(document) > _LETTERS))


def _bare_dag(workflow: Workflow) -> Drawing:
    labels = task_labels(workflow)
    return draw_dag(workflow, lambda task: Box(labels[task], tooltip=workflow.tasks[task].id))
