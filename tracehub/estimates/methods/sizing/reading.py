"""Gathering a task's history from a bounded number of the runs that match its plan."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from math import fsum

from tracehub.estimates.methods.inputs import Evidence, PastRun, Query
from tracehub.estimates.methods.sizing.history import History
from tracehub.workflow.types import Metadata, Task, Workflow

# The newest runs are read until one of these is reached, but never fewer than the least.
_MOST_RUNS = 100
_MOST_TASKS = 500
_MOST_ATTEMPTS = 20_000
_LEAST_RUNS = 3
_RUNS_PER_ACCOUNT = 3


class Reader:
    """One for each `Evidence`; the plans that share it share the work."""

    def __init__(self, evidence: Evidence, spans_count: bool) -> None:
        self.evidence = evidence
        self._spans_count = spans_count
        self._own: dict[Hashable, History] = {}
        self._same_plan: dict[int, dict[int, History]] = {}
        self._same_tool: dict[str, dict[int, History]] = {}
        self.whole = _newest(self._useful(evidence.own))
        self.partial = _newest(self._useful(evidence.own_partial))
        self.is_empty = not (self.whole or self.partial or self.shared or evidence.tools)

    @cached_property
    def shared(self) -> dict[int, list[PastRun]]:
        accounts: dict[int, list[PastRun]] = {}
        for run in self._useful(self.evidence.shared):
            if len(runs := accounts.setdefault(run.account, [])) < _RUNS_PER_ACCOUNT:
                runs.append(run)
        return accounts

    @cached_property
    def input_totals(self) -> list[tuple[float, float]]:
        """For each run that gives both: the sum of its instances' inputs, and its whole input."""
        return [
            (summed_sizes(run.graph.workflow), total)
            for run in self.whole
            if (total := total_input(run.metadata))
        ]

    def own(self, query: Query, index: int) -> History:
        name = query.workflow.tasks[index].id
        by_place = self.whole and not self.evidence.by_name
        key = (
            query.fingerprint.tasks[index] if by_place else None,
            name if self.partial or not by_place else None,
        )
        if key not in self._own:
            matches = [(run, query.own_tasks(index, run)) for run in self.whole]
            matches += [(run, [run.tasks_by_id[name]]) for run in self.partial if name in run.tasks_by_id]
            self._own[key] = _history(matches)
        return self._own[key]

    def same_plan(self, query: Query, index: int) -> dict[int, History]:
        """By account."""
        if not self.shared:
            return {}
        place = query.fingerprint.tasks[index]
        if place not in self._same_plan:
            self._same_plan[place] = {
                account: _history((run, query.tasks_in_place(index, run)) for run in runs)
                for account, runs in self.shared.items()
            }
        return self._same_plan[place]

    def same_tool(self, tool: str | None) -> dict[int, History]:
        """By account."""
        if tool is None:
            return {}
        if tool not in self._same_tool:
            histories: dict[int, History] = {}
            for run in self.evidence.tools.get(tool, ()):
                history = histories.setdefault(run.account, History())
                if history.runs < _RUNS_PER_ACCOUNT:
                    history.add_run([run.task], run.sampled_peaks, None)
            self._same_tool[tool] = histories
        return self._same_tool[tool]

    def _useful(self, runs: Sequence[PastRun]) -> Sequence[PastRun]:
        return runs if self._spans_count else [run for run in runs if run.measured]


def summed_sizes(workflow: Workflow) -> float:
    return fsum(filter(None, chain.from_iterable(task.input_bytes or () for task in workflow.tasks)))


def total_input(metadata: Metadata) -> float | None:
    return float(metadata.get("input_bytes", 0)) or None


def _newest(runs: Sequence[PastRun]) -> list[PastRun]:
    chosen: list[PastRun] = []
    tasks = attempts = 0
    for run in runs[:_MOST_RUNS]:
        if len(chosen) >= _LEAST_RUNS and (tasks >= _MOST_TASKS or attempts >= _MOST_ATTEMPTS):
            break
        chosen.append(run)
        tasks += len(run.graph.workflow.tasks)
        attempts += sum(task.instances for task in run.graph.workflow.tasks if task.measured)
    return chosen


def _history(matches: Iterable[tuple[PastRun, Sequence[Task]]]) -> History:
    history = History()
    for run, tasks in matches:
        history.add_run(tasks, run.graph.workflow.sampled_peaks, total_input(run.metadata))
    return history
