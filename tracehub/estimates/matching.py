"""Which stored runs count as evidence for a plan."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tracehub.accounts.models import Workspace
from tracehub.estimates.evidence_cache import EvidenceCache, current_cache
from tracehub.estimates.methods.inputs import Evidence, Query, Tally
from tracehub.estimates.stored_runs import StoredRun, StoredRuns, name_sets_with, tool_names, tool_runs
from tracehub.traces.changes import workflow_name
from tracehub.traces.name_sets import hashed_names
from tracehub.workflow.pseudonyms import is_pseudonym

# Two sets of task names are one workflow if this share of their union is in both.
_SAME_WORKFLOW = 0.7
# They still inform each other's tasks if this share of the smaller is in both.
_RELATED = 0.5
# Plans with fewer tasks than this look alike by chance.
_DISTINCTIVE_TASKS = 4
_BYTES_OF_AN_ENTRY = 200


@dataclass
class _NameMatch:
    same: list[int] = field(default_factory=list)
    related: list[int] = field(default_factory=list)


class _Identity(NamedTuple):
    """All that decides which runs match a plan."""

    workspace: int
    plan: int
    names: frozenset[int]
    outline: bool
    workflow: str
    tools: frozenset[str]


def attach_evidence(workspace: Workspace, queries: Sequence[Query]) -> None:
    """Gives each query the runs that match it, in a number of database queries that does not grow with theirs."""
    cache = current_cache()
    _recognize_tools(workspace, queries, cache)
    unread = defaultdict(list)
    for query in queries:
        identity = _identify(workspace.pk, query)
        if identity in cache.evidence:
            query.evidence = cache.evidence[identity]
        else:
            unread[identity].append(query)
    for identity, evidence in _read(workspace.pk, unread, cache.tally):
        for query in unread[identity]:
            query.evidence = evidence
        # Of a plan that matches nothing, nothing is kept.
        if runs := len(evidence.own) + len(evidence.own_partial) + len(evidence.shared) + len(evidence.tools):
            cache.evidence[identity] = evidence
            cache.tally.bytes += _BYTES_OF_AN_ENTRY * (1 + runs + len(unread[identity][0].workflow.tasks))


def _recognize_tools(workspace: Workspace, queries: Sequence[Query], cache: EvidenceCache) -> None:
    """The client sends a tool as a pseudonym, which means something only if an upload named that tool."""
    tasks = [
        task for query in queries for task in query.workflow.tasks if task.tool and is_pseudonym(task.tool)
    ]
    if tasks and workspace.pk not in cache.tools:
        disguise = workspace.pseudonymizer.tool_id
        cache.tools[workspace.pk] = {disguise(name): name for name in tool_names()}
        cache.tally.bytes += _BYTES_OF_AN_ENTRY * len(cache.tools[workspace.pk])
    for task in tasks:
        task.tool = cache.tools[workspace.pk].get(task.tool)


def _identify(workspace_id: int, query: Query) -> _Identity:
    plan = query.workflow
    names = hashed_names(workspace_id, plan)
    tools = frozenset([task.tool for task in plan.tasks if task.tool])
    return _Identity(
        workspace_id, query.fingerprint.plan, names, _is_outline(query), workflow_name(plan.metadata), tools
    )


def _read(
    workspace_id: int, asked: Mapping[_Identity, list[Query]], tally: Tally
) -> Iterator[tuple[_Identity, Evidence]]:
    sets_by_name = name_sets_with({name for identity in asked for name in identity.names})
    matches = {
        key: _match_names(*key, sets_by_name) for key in {(each.names, each.outline) for each in asked}
    }
    stored = StoredRuns(
        workspace_id,
        tally,
        fingerprints={identity.plan for identity in asked},
        name_sets={name_set for match in matches.values() for name_set in match.same + match.related},
    )
    tools = tool_runs(workspace_id, {tool for identity in asked for tool in identity.tools}, tally)
    for identity, (query, *_) in asked.items():
        evidence = _gather(query, matches[identity.names, identity.outline], stored)
        evidence.tally, unit = tally, query.workflow.memory_unit
        evidence.tools = {
            tool: runs for tool in identity.tools if (runs := tools.get((tool.casefold(), unit)))
        }
        yield identity, evidence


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
