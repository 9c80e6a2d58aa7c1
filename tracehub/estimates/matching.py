"""Which stored runs count as evidence for a plan."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tracehub.estimates.methods.inputs import Evidence, Query
from tracehub.estimates.stored_runs import StoredRun, StoredRuns, name_sets_with, tool_runs
from tracehub.traces.changes import workflow_name
from tracehub.traces.name_sets import hashed_names

# Two sets of task names are one workflow if this share of their union is in both.
_SAME_WORKFLOW = 0.7
# They still inform each other's tasks if this share of the smaller is in both.
_RELATED = 0.5
# Plans with fewer tasks than this look alike by chance.
_DISTINCTIVE_TASKS = 4


@dataclass
class _NameMatch:
    same: list[int] = field(default_factory=list)
    related: list[int] = field(default_factory=list)


def attach_evidence(workspace_id: int, queries: Sequence[Query]) -> None:
    """Gives each query the runs that match it, in a number of database queries that does not grow with theirs."""
    names = [hashed_names(workspace_id, query.workflow) for query in queries]
    sets_by_name = name_sets_with(frozenset().union(*names))
    keys = [(its_names, _is_outline(query)) for its_names, query in zip(names, queries, strict=True)]
    matches = {key: _match_names(*key, sets_by_name) for key in set(keys)}
    stored = StoredRuns(
        workspace_id,
        fingerprints={query.fingerprint.plan for query in queries},
        name_sets={name_set for match in matches.values() for name_set in match.same + match.related},
    )
    tools = tool_runs(
        workspace_id, {task.tool for query in queries for task in query.workflow.tasks if task.tool}
    )
    gathered: dict[object, Evidence] = {}
    for query, key in zip(queries, keys, strict=True):
        plan = query.workflow
        its_tools = frozenset(task.tool for task in plan.tasks if task.tool)
        identity = (query.fingerprint.plan, key, workflow_name(plan.metadata), its_tools)
        if identity not in gathered:
            gathered[identity] = _gather(query, matches[key], stored)
            gathered[identity].tools = {
                tool: runs for tool in its_tools if (runs := tools.get((tool.casefold(), plan.memory_unit)))
            }
        query.evidence = gathered[identity]


def _is_outline(query: Query) -> bool:
    """A bare DAG file lists every task that could run, which is often many more than do."""
    return not any(task.requested or task.instances > 1 for task in query.workflow.tasks)


def _match_names(
    names: frozenset[int], outline: bool, sets_by_name: Mapping[int, list[tuple[int, int]]]
) -> _NameMatch:
    overlaps = Counter(entry for name in names for entry in sets_by_name.get(name, ()))
    match = _NameMatch()
    for (name_set, size), common in overlaps.items():
        within_outline = outline and common > _DISTINCTIVE_TASKS and common >= max(0.9 * size, len(names) / 4)
        if within_outline or common >= _SAME_WORKFLOW * (size + len(names) - common):
            match.same.append(name_set)
        elif common >= _RELATED * min(size, len(names)):
            match.related.append(name_set)
    return match


def _gather(query: Query, match: _NameMatch, stored: StoredRuns) -> Evidence:
    workflow = workflow_name(query.workflow.metadata)

    def compatible(runs: Iterable[StoredRun]) -> list[StoredRun]:
        return [run for run in runs if not workflow or run.workflow in ("", workflow)]

    same_plan = stored.with_plan(query.fingerprint.plan)
    if not (same_plan or match.same or match.related):
        return Evidence()
    own = compatible(stored.with_names(match.same))
    partial = compatible(stored.with_names(match.related))
    by_name = bool(own or partial)
    if not by_name:
        own = compatible(run for run in same_plan if run.mine and run.name_set is None)

    taken = {run.id for run in own + partial}
    by_account = defaultdict(list)
    for run in same_plan:
        if run.id not in taken:
            by_account[run.account].append(run)
    # Others may call the same workflow by another name, which only a distinctive plan can show.
    distinctive = len(query.workflow.tasks) >= _DISTINCTIVE_TASKS
    shared = [
        run
        for runs in by_account.values()
        for run in compatible(runs) or [run for run in runs if distinctive and not run.mine]
    ]
    shared.sort(key=lambda run: run.recency, reverse=True)
    return Evidence(own=own, own_partial=partial, by_name=by_name, shared=shared)
