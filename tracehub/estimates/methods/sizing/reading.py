"""Gathering a task's history from a bounded number of the runs that match its plan."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from tracehub.estimates.methods.input_sizes import summed_sizes, total_input
from tracehub.estimates.methods.inputs import Evidence, PastRun, Query
from tracehub.estimates.methods.sizing.history import History
from tracehub.workflow.outcomes import without_peaks
from tracehub.workflow.types import Task

# The newest runs are read until one of these is reached, but never fewer than the least.
_MOST_RUNS = 100
_MOST_TASKS = 500
_MOST_ATTEMPTS = 20_000
_LEAST_RUNS = 3
_RUNS_PER_ACCOUNT = 3


class Reader:
    """One for each `Evidence`. The plans that share it share the work, so a history never changes once read."""

    def __init__(self, evidence: Evidence, spans_count: bool) -> None:
        def useful(runs: Sequence[PastRun]) -> Sequence[PastRun]:
            return runs if spans_count else [run for run in runs if run.measured]

        self._by_name, self._tools = evidence.by_name, evidence.tools
        self._own: dict[Hashable, History] = {}
        self._same_plan: dict[int, dict[int, History]] = {}
        self._same_tool: dict[str, dict[int, History]] = {}
        self.whole, self.partial = _newest(useful(evidence.own)), _newest(useful(evidence.own_partial))
        self.shared: dict[int, list[PastRun]] = {}
        for run in useful(evidence.shared):
            if len(runs := self.shared.setdefault(run.account, [])) < _RUNS_PER_ACCOUNT:
                runs.append(run)
        self.has_own, self.has_others = bool(self.whole or self.partial), bool(self.shared or self._tools)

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
        by_place = self.whole and not self._by_name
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
        if tool is None or tool not in self._tools:
            return {}
        if tool not in self._same_tool:
            histories: dict[int, History] = {}
            for run in self._tools[tool]:
                history = histories.setdefault(run.account, History())
                if history.runs < _RUNS_PER_ACCOUNT:
                    history.add_run([run.task], run.sampled_peaks, None)
            self._same_tool[tool] = histories
        return self._same_tool[tool]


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
        workflow = run.graph.workflow
        if workflow.has_partial_peaks:
            tasks = [without_peaks(task) for task in tasks]
        history.add_run(tasks, workflow.sampled_peaks, total_input(run.metadata))
    history.close()
    return history
