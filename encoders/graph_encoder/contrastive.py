"""Teaching the graph encoder what stays the same between versions of a pipeline, with no labels.

Random variations of one DAG are drawn together, and those of others pushed away.
"""

from collections.abc import Sequence

import numpy as np

from encoders.device import training_device
from encoders.features import describe_bare
from encoders.graph_encoder.alignment import Parents
from encoders.graph_encoder.model import GraphEncoder
from encoders.graph_encoder.train import Examples, GraphBatch, new_encoder, train

_STEPS_FOR_A_DAG, _MOST_STEPS = 3, 300  # with more, a few DAGs are learned by heart
_VARIATIONS = 16  # of each DAG
_DAGS_IN_A_BATCH, _VARIATIONS_IN_A_BATCH = 12, 3
_MOST_CHANGE = 0.25


def train_on_variations(dags: Sequence[Parents], steps: int | None = None) -> GraphEncoder:
    random = np.random.default_rng(0)
    features = describe_bare([vary(dag, random) for dag in dags for _ in range(_VARIATIONS)])
    labels = np.arange(len(dags)).repeat(_VARIATIONS)
    examples = Examples(features, labels[None], np.full(len(labels), np.nan), np.ones(len(labels)))

    def batch() -> GraphBatch:
        chosen = random.permutation(len(dags))[:_DAGS_IN_A_BATCH].repeat(_VARIATIONS_IN_A_BATCH)
        drawn = chosen * _VARIATIONS + random.integers(_VARIATIONS, size=len(chosen))
        return GraphBatch.of(examples, drawn, training_device())

    encoder = new_encoder(examples)
    if steps := min(_STEPS_FOR_A_DAG * len(dags), _MOST_STEPS) if steps is None else steps:
        train(encoder, [batch() for _ in range(steps)], rate=3e-3, progress=lambda done: None)
    return encoder


def vary(dag: Parents, random: np.random.Generator) -> Parents:
    """Another version: some tasks are skipped or added, and some edges dropped or added."""
    task_change, edge_change = random.uniform(0, [_MOST_CHANGE, _MOST_CHANGE / 2])
    varied: list[list[int]] = []
    successors: list[set[int]] = []  # what a task's children depend on in its place
    for its_parents in dag:
        parents = {
            each for parent in its_parents for each in successors[parent] if random.random() > edge_change
        }
        if varied and random.random() < task_change:
            successors.append(parents if random.random() < 0.5 else set())
            continue
        if varied and random.random() < edge_change:
            parents.add(int(random.integers(len(varied))))
        successors.append({len(varied)})
        varied.append(sorted(parents))
        if random.random() < task_change / 2:
            varied.append(sorted(parents) if random.random() < 0.5 else [len(varied) - 1])
    return varied
