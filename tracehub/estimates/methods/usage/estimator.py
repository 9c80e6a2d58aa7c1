"""Each task's usage, from the snapshot's network and the matching runs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from encoders.graphs import Graphs
from encoders.usage.answers import Answers
from encoders.usage.classes import CLASSES
from encoders.usage.columns import QUANTITIES, USAGE
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.methods.usage.filling import fill
from tracehub.estimates.methods.usage.learned import Learned
from tracehub.estimates.methods.usage.past import History, PastRuns
from tracehub.estimates.methods.usage.rows import scope_of, task_rows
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
        its_queries = [query for query, _ in pairs]
        graphs = _graphs(its_queries)
        predictor = learned and learned.predictor
        answers = predictor.predict(graphs) if predictor else _no_answers(len(graphs.nodes))
        past, offsets = PastRuns(), graphs.offsets.tolist()
        for query, first, end in zip(its_queries, offsets, offsets[1:], strict=False):
            own, shared = past.histories(query, spans_too=query.evidence.by_name or not predictor)
            if own or shared:
                _heed(
                    answers[first:end], graphs.nodes[first:end], own, shared, query.evidence.by_name, learned
                )
        tasks = [task for _, estimate in pairs for task in estimate.tasks]
        fill(tasks, answers, graphs.nodes[:, USAGE], learned.classes if learned else None)


def _graphs(queries: list[Query]) -> Graphs:
    rows = [row for query in queries for row in task_rows(query)]
    offsets = np.cumsum([0] + [len(query.workflow.tasks) for query in queries])
    edges = [
        (first + parent, child)
        for query, first in zip(queries, offsets.tolist(), strict=False)
        for child, parents in enumerate(query.dag.parents, first)
        for parent in parents
    ]
    parents, children = np.array(edges, np.int64).reshape(-1, 2).T.copy()
    return Graphs(np.array(rows, np.float64), parents, children, offsets)


def _no_answers(tasks: int) -> Answers:
    return Answers(np.full((tasks, 2, CLASSES), 1 / CLASSES), np.full((tasks, len(QUANTITIES)), np.nan))


def _heed(
    answers: Answers,
    plan: np.ndarray,
    own: History | None,
    shared: list[History],
    by_name: bool,
    learned: Learned | None,
) -> None:
    """Corrects the network's answers, in place, by the matching runs: the workspace's own before all others."""
    histories = [own, *shared] if own else shared
    # Runs that match by their plan alone may be unrelated jobs. The network has learned to tell them apart,
    # and needs no correction by the very runs that it learned from.
    learned_from = _learned_from(None if by_name else learned, [own] if own else shared)
    understood = not (own and shared) and learned_from.all()
    if understood and len(histories) == 1:
        answers.logs[:] = held_within(answers.logs, histories[0].rows)
        return
    verdicts = [
        Verdict.of_account(plan, history.rows, learned.classes if learned else None) for history in histories
    ]
    verdict = verdicts[0].before(Verdict.pooled(verdicts[1:])) if own and shared else Verdict.pooled(verdicts)
    np.copyto(answers.logs, verdict.logs, where=~np.isnan(verdict.logs))
    if not understood:
        ruled_out = (verdict.votes == 0) & bool(own and len(own.rows) >= _OWN_RUNS_TO_RULE_OUT)
        voices = _NETWORK_VOTES + _VOTES_PER_LEARNED_RUN * learned_from.sum() * ~ruled_out
        votes = verdict.votes + voices * answers.probabilities
        answers.probabilities[:] = votes / votes.sum(-1, keepdims=True)


def _learned_from(learned: Learned | None, histories: list[History]) -> np.ndarray:
    """For each of the runs, whether a network that outdoes medians has learned from it."""
    digests = np.array([run for history in histories for run in history.digests])
    if learned is None or learned.predictor is None or len(learned.digests) < _RUNS_TO_OUTDO_MEDIANS:
        return np.zeros(len(digests), bool)
    return learned.has_seen(digests)
