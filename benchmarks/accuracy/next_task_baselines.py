"""The next-task protocol's questions, and boosted trees to answer them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import lightgbm
import numpy as np
from msgspec.structs import replace

from encoders.dag_transformer.classes import CLASSES, ResourceClasses, class_points
from encoders.dag_transformer.columns import PLAN, USAGE, stack
from tracehub.estimates.learned.usage_columns import as_graphs
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.types import Workflow


def in_turn(trace: Graph) -> list[int]:
    """A job's tasks by depth, then as listed."""
    return sorted(range(len(trace.workflow.tasks)), key=trace.dag.depths.__getitem__)


def questions(traces: Sequence[Graph]) -> Iterator[tuple[Workflow, int]]:
    """For each task after a job's first: the job with the tasks before it finished, and the task's position."""
    for trace in traces:
        tasks = [replace(task, runtime_s=None, measured=None) for task in trace.workflow.tasks]
        order = in_turn(trace)
        for finished, asked in pairwise(order):
            tasks[finished] = trace.workflow.tasks[finished]
            yield replace(trace.workflow, status="running", tasks=list(tasks)), asked


def tabulate(traces: Sequence[Graph]) -> tuple[np.ndarray, np.ndarray]:
    """For each question, the trees' features and the task's columns, which answer it.

    The features are the task's plan and place, and the usage of its parents, of all earlier tasks and of the last.
    """
    features, answers = [], []
    for trace in traces:
        rows, order, dag = as_graphs([trace]).nodes, in_turn(trace), trace.dag
        plan, usage = stack(rows, PLAN), stack(rows, USAGE)
        for turn, task in enumerate(order[1:], 1):
            parents = dag.parents[task]
            place = [len(parents), len(dag.children[task]), len(order)]
            of_parents = usage[parents].mean(0) if parents else np.full(usage.shape[1], np.nan)
            earlier = usage[order[:turn]]
            features.append([*plan[task], *place, *of_parents, *earlier.mean(0), *earlier[-1]])
            answers.append(rows[task])
    return np.array(features), np.array(answers)


def boosted_trees(features: np.ndarray, labels: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Class probabilities for `asked`. The last fifth of the history chooses the number of rounds."""
    settings = {"objective": "multiclass", "num_class": CLASSES, "learning_rate": 0.05, "verbose": -1}
    split = len(labels) * 4 // 5
    trial = lightgbm.train(
        settings,
        lightgbm.Dataset(features[:split], labels[:split]),
        num_boost_round=500,
        valid_sets=[lightgbm.Dataset(features[split:], labels[split:])],
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
    )
    trees = lightgbm.train(settings, lightgbm.Dataset(features, labels), trial.best_iteration)
    return np.asarray(trees.predict(asked))


def baselines(history: Sequence[Graph], asked: np.ndarray, classes: ResourceClasses) -> dict[str, np.ndarray]:
    """Each baseline's probabilities, [questions, cpu and memory, classes]."""
    features, tasks = tabulate(history)
    labels = classes.nearest(class_points(tasks)).T
    shares = [np.bincount(column, minlength=CLASSES) / len(column) for column in labels]
    return {
        "Commonest class": np.tile(shares, (len(asked), 1, 1)),
        "Boosted trees": np.stack([boosted_trees(features, column, asked) for column in labels], 1),
    }
