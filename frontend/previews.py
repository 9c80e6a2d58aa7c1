"""What the preview of an upload shows: each run's standing, and one run as each side will see it."""

from collections import Counter
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from frontend.charts.dag import Box, Drawing, draw_dag
from frontend.labels import task_labels
from tracehub.traces.beginnings import without_false_ends
from tracehub.traces.ingest import anonymized_batches
from tracehub.traces.models import Trace, Upload, Visibility
from tracehub.traces.same_runs import under_known_keys
from tracehub.traces.serializers import shared_form
from tracehub.traces.shared_names import taken_back
from tracehub.traces.standings import Standing, State, standings, stored_traces
from tracehub.workflow.metadata import without_keys
from tracehub.workflow.renaming import rename_tasks
from tracehub.workflow.shared_names import derived_names, has_names, without_names
from tracehub.workflow.types import Metadata, Workflow
from tracehub.workflow.units import format_start

_LISTED_RUNS = 500
_READ_BATCHES = 4
_EXAMPLES = 10
_LETTERS = 20_000


class PreviewRow(NamedTuple):
    key: str
    run: Workflow
    standing: Standing
    names_taken_back: bool

    @property
    def metadata(self) -> Metadata:
        """What is stored whether or not names are shared."""
        return without_keys(self.run, derived_names(self.run)).metadata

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


def preview_of(upload: Upload, *, with_names: bool) -> dict[str, Any]:
    runs = list(islice(chain.from_iterable(islice(anonymized_batches(upload), _READ_BATCHES)), _LISTED_RUNS))
    if not runs:
        return {}
    runs, _ = without_false_ends(upload.workspace, under_known_keys(upload.workspace, runs))
    stored = stored_traces(Trace.objects.without_tasks(), upload.workspace, runs)
    standing = standings(upload.workspace, runs, stored)
    unnamed = taken_back(upload.workspace, standing.keys())
    rows = [PreviewRow(key, run, standing[key], key in unnamed) for key, run in dict(runs).items()]
    wanted = [row for row in rows if row.is_wanted]
    example = max((row.run for row in (wanted or rows)[:_EXAMPLES]), key=lambda run: len(run.tasks))
    states = Counter(row.standing.state for row in rows)
    forms = [_shared(without_names(example)), *([_shared(example)] if has_names(example) else [])]
    shared, other = [*(reversed(forms) if with_names else forms), None][:2]
    pipelines = (" ".join(map(str, derived_names(row.run).values())) for row in rows)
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
        "pipelines": sorted(set(pipelines) - {""}),
        "shared": shared,
        "other_shared": other,
    }


def _shared(run: Workflow) -> SharedForm:
    shared = shared_form(replace(run, exported=None))
    document = msgspec.json.format(msgspec.json.encode(shared)).decode()
    return SharedForm(_bare_dag(shared), document[:_LETTERS] + "\n…" * (len(document) > _LETTERS))


def _bare_dag(workflow: Workflow) -> Drawing:
    labels = task_labels(workflow)
    return draw_dag(workflow, lambda task: Box(labels[task], tooltip=workflow.tasks[task].id))
