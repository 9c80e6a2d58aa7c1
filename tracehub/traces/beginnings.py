"""Telling the start of a Nextflow run from a whole one, by the workspace's earlier runs of its pipeline."""

from collections.abc import Iterable, Sequence
from functools import cache

from django.db.models import Count, F
from msgspec.structs import replace

from tracehub.accounts.models import Workspace
from tracehub.traces.models import TaskName, Trace, Upload
from tracehub.traces.name_sets import hashed_names, name_set
from tracehub.traces.rows import Written, write_rows
from tracehub.traces.standings import Run
from tracehub.workflow.metadata import without_keys
from tracehub.workflow.types import Workflow

_MOST_NAMES = 500
_MOST_SHORTER_RUNS = 50


def without_false_ends(workspace: Workspace, runs: Sequence[Run]) -> tuple[list[Run], int]:
    """A bare trace that lacks the process in which an earlier run ended loses its runtime. Also says how many did."""
    last_process = cache(_last_process_of_a_longer_run)

    def stops_early(key: str, run: Workflow) -> bool:
        names = hashed_names(workspace.pk, run)
        last = last_process(names) if 0 < len(names) <= _MOST_NAMES else None
        if not last or any(task.id == last for task in run.tasks):
            return False
        # Where two runs stop at the same process, the pipeline now ends there.
        return (
            not Trace.objects.filter(name_set=name_set(names), status="succeeded")
            .exclude(run_key=key)
            .exists()
        )

    result, count = list(runs), 0
    for position, (key, run) in enumerate(runs):
        if _is_taken_for_whole(run) and stops_early(key, run):
            # Its size was derived as that of a whole run, too.
            result[position] = key, replace(without_keys(run, run.derived_keys), runtime_s=None)
            count += 1
    return result, count


def correct_false_ends(upload: Upload, stored: Iterable[Workflow]) -> int:
    """The same for traces that came before the longer runs just `stored`. Call it in a transaction."""
    wholes = (run for run in stored if run.engine == "nextflow" and run.full_runtime_s)
    sets = {
        each
        for names in {hashed_names(upload.workspace_id, run) for run in wholes}
        for each in _subsets(names)
    }
    shorter = Trace.objects.filter(name_set__in=sets, status="succeeded", runtime_s__isnull=False)
    known = {trace.run_key: trace for trace in shorter.select_for_update()[:_MOST_SHORTER_RUNS]}
    runs = [
        (key, replace(trace.unpack(), task_names=trace.task_names() or None)) for key, trace in known.items()
    ]
    runs, count = without_false_ends(upload.workspace, runs)
    if count:
        write_rows(
            upload,
            [Written(known[key].id, key, run, False, []) for key, run in runs if run.runtime_s is None],
            known,
        )
    return count


def _subsets(names: frozenset[int]) -> list[int]:
    if len(names) > _MOST_NAMES:
        return []
    sets = TaskName.objects.filter(name__in=names, set_size__lt=len(names)).values("name_set", "set_size")
    return list(sets.annotate(held=Count("*")).filter(held=F("set_size")).values_list("name_set", flat=True))


def _is_taken_for_whole(run: Workflow) -> bool:
    is_bare = run.engine == "nextflow" and run.status_inferred and not (run.edges_known or run.exported)
    return is_bare and run.full_runtime_s is not None


def _last_process_of_a_longer_run(names: frozenset[int]) -> str | None:
    sets = TaskName.objects.filter(name__in=names, set_size__gt=len(names)).values("name_set")
    supersets = list(
        sets.annotate(held=Count("*")).filter(held=len(names)).values_list("name_set", flat=True)
    )
    whole = Trace.objects.filter(name_set__in=supersets, status="succeeded", runtime_s__isnull=False)
    if not (latest := whole.order_by("-recency").first()):
        return None
    tasks = latest.unpack().tasks
    return max(tasks, key=lambda task: (task.start_offset_s or 0) + (task.runtime_s or 0)).id
