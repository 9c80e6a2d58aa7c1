"""Boosted trees for the classes of a running workflow's next tasks. They are averaged with the network."""

import numpy as np

from encoders.dag_transformer.classes import CLASSES, RESOURCES, UNKNOWN
from encoders.dag_transformer.columns import is_finished
from encoders.dag_transformer.masking import is_next
from encoders.data import Graphs
from encoders.gbdt import BoostedTrees

_LEAST_EXAMPLES = 3000  # fewer would only be learned by heart
_ROUNDS = 150
_PARAMETERS = {
    "objective": "multiclass",
    "num_class": CLASSES,
    "learning_rate": 0.08,
    "min_data_in_leaf": 30,
    "lambda_l2": 10,
    "feature_fraction": 0.15,
    "max_bin": 63,
}


def rows_for_trees(graphs: Graphs) -> np.ndarray:
    """The next tasks of the runs that have begun."""
    begun = np.logical_or.reduceat(is_finished(graphs.nodes), graphs.offsets[:-1])
    return np.flatnonzero(begun[graphs.owners] & is_next(graphs)) if begun.any() else np.empty(0, int)


def fit_class_trees(table: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> dict[str, BoostedTrees]:
    """For each resource with enough examples. `labels` is [examples, cpu and memory]."""
    trees = {}
    for resource, column in zip(RESOURCES, labels.T, strict=True):
        if (known := column != UNKNOWN).sum() >= _LEAST_EXAMPLES:
            targets = column[known]
            # The mix of classes drifts, so the trees lean only halfway on the one that they saw.
            balanced = weights[known] * (CLASSES * np.bincount(targets)[targets] / len(targets)) ** -0.5
            trees[resource] = BoostedTrees.fit(table[known], targets, balanced, _ROUNDS, **_PARAMETERS)
    return trees
