"""Each task's usage, from the snapshot's network and the matching runs."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from encoders.data import Graphs, ragged_rows
from encoders.usage.answers import Answers
from encoders.usage.classes import CLASSES
from encoders.usage.columns import QUANTITIES, USAGE
from tracehub.estimates.methods.input_sizes import total_input
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.usage.filling import fill
from tracehub.estimates.methods.usage.learned import Learned
from tracehub.estimates.methods.usage.past import PastUsage, past_usage
from tracehub.estimates.methods.usage.rows import Row, as_array, scope_of, task_rows
from tracehub.estimates.methods.usage.verdicts import Verdict, held_within
from tracehub.workflow.estimate import Estimate

if TYPE_CHECKING:
    from tracehub.estimates.methods.usage.model import UsageModel

# Beside matching runs, the network's classes count as this much of a run.
_NETWORK_VOTES = 0.2
# And this much more for each of them that it has learned from, as it weighs them better than a vote does.
_VOTES_PER_LEARNED_RUN = 4
# It has no such say for a class that none of this many own runs had.
_OWN_RUNS_TO_RULE_OUT = 3
# A network that has learned from fewer runs reads matching runs no better than their plain median does.
_RUNS_TO_OUTDO_MEDIANS = 1000


def estimate_usage(
    queries: Sequence[Query], estimates: Sequence[Estimate], model: "UsageModel | None"
) -> None:
    """Fills in each task's runtime quantiles, classes and expected usage."""
    by_scope = defaultdict(list)
    for query, estimate in zip(queries, estimates, strict=True):
        by_scope[scope_of(query.workflow)].append((query, estimate))
    for scope, pairs in by_scope.items():
        learned = model.scopes.get(scope) if model else None
        if not (learned and learned.predictor):
            pairs = [
                pair for pair in pairs if _has_runs(pair[0]) or any(task.finished for task in pair[1].tasks)
            ]
        if not pairs:
            continue
        distinct, rows, numbers = _distinct([query for query, _ in pairs])
        graphs = _graphs(distinct, rows)
        answers, usage = _answer(distinct, graphs, learned), graphs.nodes[:, USAGE]
        if len(distinct) < len(pairs):
            repeated = ragged_rows(graphs.offsets, np.array(numbers))[0]
            answers, usage = answers[repeated], usage[repeated]
        tasks = [task for _, estimate in pairs for task in estimate.tasks]
        fill(tasks, answers, usage, learned.classes if learned else None)


def _has_runs(query: Query) -> bool:
    return bool(query.evidence.own or query.evidence.own_partial or query.evidence.shared)


def _distinct(queries: list[Query]) -> tuple[list[Query], list[Row], list[int]]:
    """Plans recur in a batch. These are the ones to answer, their tasks, and which of them each query is."""
    if len(queries) == 1:
        return queries, task_rows(queries[0]), [0]
    distinct, rows, numbers = list[Query](), list[Row](), list[int]()
    seen: dict[Hashable, int] = {}
    for query in queries:
        its_rows = task_rows(query)
        names = [task.id for task in query.workflow.tasks] if query.evidence.by_name else []
        matches = _has_runs(query) and (id(query.evidence), total_input(query.workflow.metadata))
        key = matches, *its_rows, *map(tuple, query.dag.parents), *names
        numbers.append(seen.setdefault(key, len(seen)))
        if len(seen) > len(distinct):
            distinct.append(query)
            rows += its_rows
    return distinct, rows, numbers


def _graphs(queries: list[Query], rows: list[Row]) -> Graphs:
    offsets, parents, in_degrees = [0], [], list[int]()
    for query in queries:
        first, by_task = offsets[-1], query.dag.parents
        parents += [first + parent for of_task in by_task for parent in of_task]
        in_degrees += map(len, by_task)
        offsets.append(len(in_degrees))
    children = np.arange(len(rows)).repeat(in_degrees)
    return Graphs(as_array(rows), np.array(parents, np.int64), children, np.array(offsets))


def _answer(queries: list[Query], graphs: Graphs, learned: Learned | None) -> Answers:
    predictor = learned and learned.predictor
    answers = predictor.predict(graphs) if predictor else _no_answers(len(graphs.nodes))
    for query, (first, end) in zip(queries, pairwise(graphs.offsets.tolist()), strict=True):
        if _has_runs(query):
            own, shared = past_usage(query, spans_too=query.evidence.by_name or not predictor)
            _heed(answers[first:end], query, graphs.nodes[first:end], own, shared, learned)
    return answers


def _no_answers(tasks: int) -> Answers:
    return Answers(np.full((tasks, 2, CLASSES), 1 / CLASSES), np.full((tasks, len(QUANTITIES)), np.nan))


def _heed(
    answers: Answers,
    query: Query,
    plan: np.ndarray,
    own: PastUsage | None,
    shared: PastUsage | None,
    learned: Learned | None,
) -> None:
    """Corrects the network's answers, in place, by the matching runs: the workspace's own before all others."""
    if (first := own or shared) is None:
        return
    # Runs that match by their plan alone may be unrelated jobs. The network has learned to tell them apart,
    # and needs no correction by the very runs that it learned from, unless the size of the whole input is known.
    unseen = query.evidence.by_name or (total_input(query.workflow.metadata) and first.knows_total_inputs)
    learned_from = 0 if unseen else _learned_from(learned, first)
    understood = not (own and shared) and learned_from == sum(first.run_counts)
    if understood and len(first.run_counts) == 1:
        answers.logs[:] = held_within(answers.logs, first.rows(query)[:, 0])
        return
    classes = learned.classes if learned and not understood else None

    def verdict_of(past: PastUsage) -> Verdict:
        rows = past.rows(query)
        return Verdict.of(plan, rows, past.growth(query, plan, rows), classes)

    verdict = verdict_of(first)
    if own and shared and np.isnan(verdict.logs).any():
        verdict = verdict.before(verdict_of(shared))
    np.copyto(answers.logs, verdict.logs, where=~np.isnan(verdict.logs))
    if classes:
        ruled_out = (verdict.votes == 0) & bool(own and own.run_counts[0] >= _OWN_RUNS_TO_RULE_OUT)
        voices = _NETWORK_VOTES + _VOTES_PER_LEARNED_RUN * learned_from * ~ruled_out
        votes = verdict.votes + voices * answers.probabilities
        answers.probabilities[:] = votes / votes.sum(-1, keepdims=True)


def _learned_from(learned: Learned | None, past: PastUsage) -> int:
    """How many of the runs a network that outdoes medians has learned from."""
    if learned is None or learned.predictor is None or len(learned.digests) < _RUNS_TO_OUTDO_MEDIANS:
        return 0
    return int(np.count_nonzero(learned.has_seen(past.digests)))
