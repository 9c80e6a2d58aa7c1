"""Simple ways to guess a job's runtime from earlier ones."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

import numpy as np

from encoders.gbdt import BoostedTrees
from encoders.graph_encoder.targets import CANDIDATES
from tracehub.estimates.learned.plans import Plans
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.types import Workflow


def runtimes(workflows: Sequence[Workflow]) -> np.ndarray:
    return np.array([workflow.runtime_s for workflow in workflows], float)


def overall_median(history: Sequence[Workflow], plans: Sequence[Workflow]) -> np.ndarray:
    return np.full(len(plans), np.median(runtimes(history)))


def isomorphic_median(history: Sequence[Workflow], plans: Sequence[Workflow]) -> np.ndarray:
    """The median of all history where no DAG is isomorphic."""
    by_shape = defaultdict(list)
    for workflow in history:
        by_shape[Graph(workflow).shape.plan].append(workflow.runtime_s)
    medians, overall = {shape: median(seen) for shape, seen in by_shape.items()}, np.median(runtimes(history))
    return np.array([medians.get(Graph(plan).shape.plan, overall) for plan in plans])


def dag_trees(history: Sequence[Workflow], plans: Sequence[Workflow]) -> np.ndarray:
    """On twenty features of the DAG."""
    seen, asked = (
        Plans.of(list(map(Graph, each))).features.plans.select(CANDIDATES) for each in (history, plans)
    )
    return boosted_trees(seen, runtimes(history), asked, least_rows=10)


def boosted_trees(seen: np.ndarray, seconds: np.ndarray, asked: np.ndarray, *, least_rows: int) -> np.ndarray:
    """With the absolute error of the logarithm as their loss."""
    parameters = {"objective": "l1", "learning_rate": 0.05, "num_leaves": 63, "min_data_in_leaf": least_rows}
    trees = BoostedTrees.fit(seen, np.log1p(seconds), np.ones(len(seen)), 400, **parameters)
    return np.expm1(trees.predict(asked))
