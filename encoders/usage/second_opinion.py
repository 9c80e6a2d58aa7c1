"""Fitting the trees to one engine's runs, once the network has learned how to weigh precedents."""

import numpy as np

from encoders.data import Graphs, ragged_rows
from encoders.usage.clues import next_tasks
from encoders.usage.columns import USAGE
from encoders.usage.precedents import precedent_keys
from encoders.usage.predictor import Predictor
from encoders.usage.trees import LEAST_EXAMPLES, ClassTrees
from encoders.usage.validation import Exam, affordable

# An example is a whole run, cut before one of its tasks. These count its tasks and edges.
_ROWS_TO_SHOW = 800_000
_ROWS_AT_A_TIME = 5000


def grow_trees(predictor: Predictor, graphs: Graphs, weights: np.ndarray, effort: float) -> ClassTrees | None:
    """`graphs` and `weights` are those that `predictor` was trained on. Less `effort` than 1 takes fewer examples."""
    costs = (graphs.sizes + np.diff(graphs.edge_offsets))[graphs.owners]
    tasks = np.sort(affordable(np.flatnonzero(weights > 0), costs, effort * _ROWS_TO_SHOW))
    if len(tasks) < LEAST_EXAMPLES:
        return None
    keys = precedent_keys(graphs)
    precedents = predictor.index.from_other_periods(graphs, keys)
    clues, answered = [], []
    for part in np.split(tasks, np.flatnonzero(np.diff(costs[tasks].cumsum() // _ROWS_AT_A_TIME)) + 1):
        exam = Exam.about(graphs, part)
        if len(asked := np.intersect1d(exam.asked, next_tasks(exam.graphs))):
            rows = ragged_rows(graphs.offsets, exam.runs)[0]
            clues.append(predictor.clues(exam.graphs, keys[rows], asked, precedents[rows[asked]]))
            answered.append(rows[asked])
    if not clues:
        return None
    labels = predictor.encoding.classes.labels(graphs.nodes[np.concatenate(answered), USAGE])
    return ClassTrees.fit(np.concatenate(clues), labels) or None
