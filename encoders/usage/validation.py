"""Scoring a predictor on finished runs, each of which is put to it as if it were still running."""

from dataclasses import dataclass, replace

import numpy as np

from encoders.data import Graphs
from encoders.usage.answers import Answers
from encoders.usage.classes import UNKNOWN, ResourceClasses
from encoders.usage.columns import RUNTIME_P50, RUNTIME_QUANTILES, USAGE, log_usage
from encoders.usage.predictor import Predictor
from encoders.usage.structure import turns

# Showing a long run once for each of its tasks would cost the square of its length.
_TASKS_TO_SHOW = 60_000
COVERAGE = "instances between p10 and p90"


def affordable(tasks: np.ndarray, costs: np.ndarray, budget: float) -> np.ndarray:
    """Some of `tasks` at random, until their costs have used up the budget."""
    tasks = np.random.default_rng(0).permutation(tasks)
    return tasks[: costs[tasks].cumsum().searchsorted(budget) + 1]


@dataclass
class Exam:
    """Questions of one kind: given the tasks before this one, by depth, what will it use?"""

    graphs: Graphs
    asked: np.ndarray  # [questions]: a row of `graphs`
    runs: np.ndarray  # [questions]: the run that it is about
    usage: np.ndarray  # [questions, usage columns]: the answers

    @classmethod
    def of(cls, runs: Graphs, effort: float) -> "Exam":
        costs = runs.sizes[runs.owners]
        return cls.about(runs, affordable(np.arange(len(costs)), costs, effort * _TASKS_TO_SHOW))

    @classmethod
    def about(cls, runs: Graphs, tasks: np.ndarray, latest_only: bool = False) -> "Exam":
        owners = runs.owners[tasks]
        graphs = runs.take(owners)
        asked, its_turns = graphs.offsets[:-1] + tasks - runs.offsets[owners], turns(graphs)
        ahead = its_turns - its_turns[asked][graphs.owners]
        nodes = graphs.nodes.copy()
        nodes[ahead != -1 if latest_only else ahead >= 0, USAGE] = np.nan
        return cls(replace(graphs, nodes=nodes), asked, owners, runs.nodes[tasks, USAGE])

    def put_to(self, predictor: Predictor) -> Answers:
        return predictor.predict(self.graphs)[self.asked]

    def marks(self, answers: Answers, classes: ResourceClasses) -> dict[str, np.ndarray]:
        """Each question's mark by each metric, or NaN where it has none."""
        labels, logs = classes.labels(self.usage), log_usage(self.usage, classes.memory_floor)
        right = np.where(labels == UNKNOWN, np.nan, answers.probabilities.argmax(-1) == labels)
        error = np.abs(answers.logs[:, 3] - logs[:, RUNTIME_P50])
        return {
            "cpu class accuracy": right[:, 0],
            "memory class accuracy": right[:, 1],
            "instance runtime within a factor of two": np.where(np.isnan(error), np.nan, error < np.log(2)),
            COVERAGE: np.where(np.isnan(error), np.nan, answers.covers(logs[:, RUNTIME_QUANTILES])),
        }
