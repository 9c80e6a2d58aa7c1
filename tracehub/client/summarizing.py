"""Adding up a stream of runs of any length, on the caller's machine."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import compress

import msgspec
from msgspec.structs import replace

from tracehub.exports.summary import Extremes, Group, Grouping, Summary, is_one_job, workflow_name
from tracehub.exports.usage import Usage, count_executors, count_task
from tracehub.formats import grouping
from tracehub.formats.found import Owner
from tracehub.formats.limits import MAX_DOCUMENT_BYTES
from tracehub.workflow.types import Measured, Task, Workflow

GROUPS_IN_MEMORY = 30_000  # where each job has a name of its own, the rest wait on disk
_DAY = 86_400

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Group).decode

_Key = tuple[str | None, str | None]


def summarize(
    runs: Iterable[tuple[Workflow, Owner]], by: Grouping, *, top: int | None = None, by_day: bool = False
) -> Summary:
    """With the `top` groups of the largest waste, or all."""
    summary = Summary(by=by, noun="job")
    parts = _parts(runs, summary, by_day)
    pieces = ((repr((part.name, part.user)), _encode(part)) for part in parts)
    listed: list[tuple[tuple[float, ...], int, Group]] = []
    for position, gathered in enumerate(grouping.gather(pieces, MAX_DOCUMENT_BYTES)):
        group, *others = map(_decode, gathered)
        for other in others:
            group.add(other)
        entry = group.usage.rank, -position, group
        if top and len(listed) == top:
            summary.rest.add(heapq.heappushpop(listed, entry)[2])
            summary.rest_count += 1
        else:
            heapq.heappush(listed, entry)
    summary.groups = [group for _, _, group in sorted(listed, reverse=True)]
    for group in (*summary.groups, summary.rest):
        summary.total.usage.add(group.usage)
    return summary


def _parts(runs: Iterable[tuple[Workflow, Owner]], summary: Summary, by_day: bool) -> Iterator[Group]:
    """A group may come in several parts."""
    groups: dict[_Key, Group] = {}
    seen: set[int] = set()
    by = summary.by
    for trace, owner in runs:
        tasks, is_new = _unseen(trace, seen)
        if not tasks:
            summary.unfinished += is_new
            continue
        summary.total.runs += is_new
        if not (is_job := is_one_job(trace)):
            summary.noun = "run"
        if (start := trace.start_time) is not None:
            _note_start(summary, start)
        key: _Key = (owner.user if by == "user" else owner.account, None)
        if by == "workflow":
            key = workflow_name(trace, owner.workflow), owner.user
        for position, task in enumerate(tasks):
            if by == "task":
                key = task.id, None
            if (group := groups.get(key)) is None:
                is_one_kind = by == "task" or (by == "workflow" and is_job and key[0] == task.id)
                group = groups[key] = Group(*key, extremes=Extremes() if is_one_kind else None)
            group.runs += is_new and (by == "task" or not position)
            count_task(group.usage, task, trace)
            if group.extremes:
                group.extremes.count(task, trace)
            if by_day and start is not None:
                count_task(summary.days.setdefault(int(start // _DAY), Usage()), task, trace)
        if trace.executors and is_new:
            key = ("(executors)", None) if by == "task" else key
            count_executors(groups.setdefault(key, Group(*key)).usage, trace)
            if by_day and start is not None:
                count_executors(summary.days[int(start // _DAY)], trace)
        if len(groups) >= GROUPS_IN_MEMORY:
            yield from groups.values()
            groups.clear()
    yield from groups.values()


def _note_start(summary: Summary, start: float) -> None:
    if summary.first_start is None or start < summary.first_start:
        summary.first_start = start
    if summary.last_start is None or start > summary.last_start:
        summary.last_start = start


def _unseen(trace: Workflow, seen: set[int]) -> tuple[list[Task], bool]:
    """The tasks with attempts that are still to count, and whether the run is.

    Listings of two months both hold the jobs that span them, and a resumed run repeats what it took from the cache.
    `seen` holds hashes of 64 bits, which take a third of the ids' memory.
    """
    tasks, is_new = [], True
    for task in trace.tasks:
        measured = task.measured
        if measured and (executions := measured.execution_id):
            marks = [hash((task.id, execution)) if execution else None for execution in executions]
            if not seen.isdisjoint(marks):
                fresh = [mark not in seen for mark in marks]
                cached = measured.cached or [False] * len(marks)
                is_new &= all(new or reused for new, reused in zip(fresh, cached, strict=True))
                if not any(fresh):
                    continue
                columns = {name: list(compress(column, fresh)) for name, column in measured.columns.items()}
                task = replace(task, measured=Measured(**columns), runtime_s=None)
            seen.update(filter(None, marks))
        elif not task.has_outcome:
            continue
        elif trace.run_id is not None:
            if (mark := hash((trace.engine, trace.run_id, task.id))) in seen:
                is_new = False
                continue
            seen.add(mark)
        tasks.append(task)
    return tasks, is_new and (bool(tasks) or not any(task.has_outcome for task in trace.tasks))
