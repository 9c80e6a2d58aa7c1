"""Which stored runs count as evidence for a plan."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple, cast

from msgspec import msgpack

from tracehub.accounts.models import Workspace
from tracehub.estimates.evidence.at_hand import with_runs_at_hand
from tracehub.estimates.evidence.cache import EvidenceCache, current_cache
from tracehub.estimates.evidence.names import likeness
from tracehub.estimates.evidence.queries import (
    StoredRun,
    StoredRuns,
    name_sets_with,
    newest_first,
    tool_names,
)
from tracehub.estimates.evidence.tools import KnownTools
from tracehub.estimates.methods import counterparts
from tracehub.estimates.methods.inputs import Evidence, PastRun, Query
from tracehub.estimates.methods.sizes import is_outline
from tracehub.traces.changes import workflow_name
from tracehub.traces.name_sets import hashed_name, hashed_names, name_set
from tracehub.workflow.fingerprints import spelling

_MOST_USERS = 20  # of a job's name, where the plan does not say whose it is
_OTHER_PLANS_OF_AN_ACCOUNT, _MOST_OTHER_PLANS = 24, 60  # each must be unpacked and aligned
_BYTES_OF_A_TOOL = 10

_NameSets = Mapping[int, list[tuple[int, int]]]


class _NameMatch(NamedTuple):
    same: list[int]
    related: list[int]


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
    for identity, evidence in zip(
        unread, _read(workspace.pk, [same[0] for same in unread.values()], cache), strict=True
    ):
        for query in unread[identity]:
            query.evidence = evidence
        cache.keep(identity, evidence, unread[identity][0].workflow)
    for query in queries:
        if query.ignored_run:
            query.evidence = _without(query.evidence, query.ignored_run)
        if query.at_hand:
            query.evidence = with_runs_at_hand(query, workspace.pseudonymizer)


def _without(evidence: Evidence, run_key: str) -> Evidence:
    def others(runs: Sequence[PastRun]) -> list[PastRun]:
        return [run for run in runs if cast(StoredRun, run).run_key != run_key]

    own, partial, shared, with_tools = map(
        others, (evidence.own, evidence.own_partial, evidence.shared, evidence.with_tools)
    )
    named = others(evidence.own_by_workflow)
    return replace(
        evidence, own=own, own_partial=partial, shared=shared, with_tools=with_tools, own_by_workflow=named
    )


def _recognize_tools(workspace: Workspace, queries: Sequence[Query], cache: EvidenceCache) -> None:
    if tasks := [task for query in queries for task in query.workflow.tasks if task.tool]:
        before = len(cache.tools or ())
        cache.tools = tools = KnownTools(tool_names()) if cache.tools is None else cache.tools
        for task in tasks:
            task.tool = tools.recognize(task.tool or "", workspace.pseudonymizer) if tools else None
        cache.meter.packed_bytes += _BYTES_OF_A_TOOL * (len(tools) - before)


def _identify(workspace_id: int, query: Query) -> bytes:
    """All that decides which runs match a plan, and how their tasks correspond to its own."""
    plan = query.workflow
    tasks = [(task.tool, bool(task.input_bytes)) for task in plan.tasks]
    traits = workflow_name(plan.metadata), plan.job_key, plan.positional_ids, plan.edges_known
    return blake2b(
        spelling(plan) + msgpack.encode((workspace_id, tasks, traits, query.similar_plans))
    ).digest()


def _tools(query: Query, known: KnownTools | None) -> set[str]:
    tools = {task.tool for task in query.workflow.tasks if task.tool}
    return {alias for tool in tools for alias in known.aliases(tool)} if known else set()


def _read(workspace_id: int, queries: Sequence[Query], cache: EvidenceCache) -> Iterator[Evidence]:
    sets_by_name = name_sets_with(
        {name for query in queries for name in hashed_names(workspace_id, query.workflow)}
    )
    matches = [_match_names(workspace_id, query, sets_by_name) for query in queries]
    stored = StoredRuns(workspace_id, cache.meter)
    stored.read("name_set", {each for match in matches for each in match.same + match.related})
    stored.read(
        "fingerprint", {plan for query in queries for plan in (query.fingerprint.plan, *query.similar_plans)}
    )
    stored.read("workflow", {workflow_name(query.workflow.metadata) for query in queries} - {""})
    tools = [_tools(query, cache.tools) for query in queries]
    stored.read_tools(tools)
    for query, match, its_tools in zip(queries, matches, tools, strict=True):
        yield _gather(query, match, its_tools, stored)


def _match_names(workspace_id: int, query: Query, sets_by_name: _NameSets) -> _NameMatch:
    plan = query.workflow
    names = hashed_names(workspace_id, plan)
    overlaps = Counter(entry for name in names for entry in sets_by_name.get(name, ()))
    if plan.traits.lone_jobs and len(plan.tasks) == 1:
        # A job's set holds its name and, unless sacct gave no user, its key.
        with_user = sorted(each for each, size in overlaps if size == 2)
        without = [each for each, size in overlaps if size == 1]
        if plan.job_key is None:
            return _NameMatch(without + with_user[:_MOST_USERS], [])
        # Once another user is known to have this name, the jobs of no known user may be theirs.
        mine = [each for each in with_user if each == name_set(names)]
        return _NameMatch(mine + (without if mine == with_user else []), [])
    outline = bool(overlaps) and is_outline(plan)
    # Only the sets that hold the workflow's key count, and it is none of their tasks.
    keys = 1 if plan.job_key and plan.traits.keyed_workflows else 0
    found = sets_by_name.get(hashed_name(workspace_id, plan, plan.job_key or ""), ()) if keys else overlaps
    kinds = {
        each: likeness(overlaps[each, size] - keys, len(names) - keys, size - keys, outline=outline)
        for each, size in (found if names else ())
    }
    return _NameMatch(*[sorted(each for each in kinds if kinds[each] == kind) for kind in _NameMatch._fields])


def _gather(query: Query, match: _NameMatch, tools: set[str], stored: StoredRuns) -> Evidence:
    plan, name = query.workflow, workflow_name(query.workflow.metadata)

    def compatible(runs: Sequence[StoredRun]) -> list[StoredRun]:
        # A run that its repository named `nf-core/rnaseq` is still one of `rnaseq`.
        return [
            run
            for run in runs
            if not name or name == run.workflow or run.workflow.rpartition("/")[2] in ("", name)
        ]

    same_plan = stored.with_any("fingerprint", [query.fingerprint.plan])
    own, partial = (compatible(stored.with_any("name_set", sets)) for sets in match)
    by_name = bool(own or partial)
    if not by_name and (plan.positional_ids or not plan.traits.lone_jobs):
        own = compatible(
            [run for run in same_plan if run.mine and run.name_set is None and _is_same_job(query, run)]
        )
    taken = {*own, *partial}
    with_tools = [run for run in stored.with_tools(tools) if run.scope[1] == plan.memory_unit]
    shared = _of_the_same_pipeline(query, stored, with_tools, taken)
    named = stored.with_any("workflow", [name]) if plan.shares_executors else []
    return Evidence(own, partial, by_name, shared, with_tools, [run for run in named if run.mine])


def _is_same_job(query: Query, run: StoredRun) -> bool:
    if not query.workflow.traits.lone_jobs:
        key = query.workflow.job_key if query.workflow.traits.keyed_workflows else None
        return key is None or run.graph.workflow.job_key == key
    job, plan = run.graph.workflow, query.workflow
    return job.tasks[0].id == plan.tasks[0].id and (
        job.job_key == plan.job_key or None in (job.job_key, plan.job_key)
    )


def _of_the_same_pipeline(
    query: Query, stored: StoredRuns, with_tools: list[StoredRun], taken: set[StoredRun]
) -> list[StoredRun]:
    plan, name = query.workflow, workflow_name(query.workflow.metadata)
    found = stored.with_any("fingerprint", [query.fingerprint.plan, *query.similar_plans])
    others = stored.with_any("workflow", [name]) + (with_tools if counterparts.is_large_enough(query) else [])
    if others := [run for run in others if run.scope == (plan.engine, plan.memory_unit)]:
        found = newest_first({*found, *others})
    # One task's requests say nothing of its work, unless nothing else could: where tasks are merely numbered.
    says_enough = len(plan.tasks) > 1 or (plan.positional_ids and not plan.traits.lone_jobs)
    # Others may call the same workflow by another name, which only a distinctive plan can show.
    any_name = bool(found) and counterparts.is_distinctive(query)
    accounts_with_the_name = {run.account for run in found if run.workflow in ("", name)}
    aligned: dict[int, bool] = {query.fingerprint.plan: True}
    tried: Counter[int] = Counter()
    chosen = []
    for run in found:
        if run in taken or not (says_enough or (name and run.workflow == name)):
            continue
        if (
            name
            and run.workflow not in ("", name)
            and (run.mine or not any_name or run.account in accounts_with_the_name)
        ):
            continue
        if (
            run.fingerprint not in aligned
            and tried[run.account] < _OTHER_PLANS_OF_AN_ACCOUNT
            and len(aligned) <= _MOST_OTHER_PLANS
        ):
            tried[run.account] += 1
            aligned[run.fingerprint] = counterparts.is_same_pipeline(query, run)
        if aligned.get(run.fingerprint):
            chosen.append(run)
    return chosen
