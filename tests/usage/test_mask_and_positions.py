from math import cos, e, sin

import numpy as np
import pytest
import torch

from encoders.data import GraphsBuilder
from encoders.usage.arrays import NUMPY
from encoders.usage.attention import masked_attention
from encoders.usage.columns import DEPTH
from encoders.usage.structure import CHILD, ITSELF, PARENT, dag_mask, no_mask, position_encoding
from encoders.usage.tensors import TORCH
from tests.usage.making import task
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.usage.rows import task_rows
from tracehub.workflow.types import Workflow

# The seven tasks of the paper's Figure 6: 1-2-3-4, then 4 and 5 join in 6, which 7 follows.
PAPERS_PARENTS = [[], [0], [1], [2], [], [3, 4], [5]]


def packed(*dags):
    builder = GraphsBuilder(1)
    for parents in dags:
        builder.add([[0]] * len(parents), parents)
    return builder.build()


def as_matrix(pairs):
    matrix = np.zeros((pairs[0].max() + 1,) * 2, int)
    np.add.at(matrix, (pairs[0], pairs[1]), 1)
    return matrix.tolist()


def test_a_position_is_the_longest_path_from_a_root():
    tasks = [task(str(at), " ".join(map(str, parents))) for at, parents in enumerate(PAPERS_PARENTS)]
    assert [row[DEPTH] for row in task_rows(Graph(Workflow(tasks=tasks)))] == [0, 1, 2, 3, 0, 4, 5]


def test_the_position_encoding_matches_values_worked_out_by_hand():
    # At width 4 the angles are the depth, and the depth over 10000^(2/4) = 100.
    expected = [[sin(3), cos(3), sin(0.03), cos(0.03)], [0, 1, 0, 1], [0.841471, 0.540302, 0.01, 0.99995]]
    assert position_encoding(np.array([3, 0, 1]), 4) == pytest.approx(np.array(expected), abs=1e-6)


def test_a_task_attends_to_itself_its_parents_and_its_children():
    assert as_matrix(dag_mask(packed(PAPERS_PARENTS))) == [
        [1, 1, 0, 0, 0, 0, 0],
        [1, 1, 1, 0, 0, 0, 0],
        [0, 1, 1, 1, 0, 0, 0],
        [0, 0, 1, 1, 0, 1, 0],
        [0, 0, 0, 0, 1, 1, 0],
        [0, 0, 0, 1, 1, 1, 1],
        [0, 0, 0, 0, 0, 1, 1],
    ]


def test_the_mask_tells_a_parent_from_a_child():
    pairs = {tuple(pair) for pair in dag_mask(packed([[], [0]])).T.tolist()}
    assert pairs == {(0, 0, ITSELF), (1, 1, ITSELF), (1, 0, PARENT), (0, 1, CHILD)}


def test_without_the_mask_attention_still_ends_at_the_workflow():
    assert as_matrix(no_mask(packed([[], []], [[]]))) == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]


def test_attention_matches_values_worked_out_by_hand():
    # A chain of three with one number each. Every query is 1, so a task's weights are e^key.
    queries, keys, values = np.reshape([[1.0, 1, 1], [0, 1, 0], [10, 20, 60]], (3, 3, 1, 1))
    pairs = dag_mask(packed([[], [0], [1]]))
    attended = masked_attention(NUMPY, queries, keys, values, pairs, np.zeros((3, 1)))
    expected = [(10 + 20 * e) / (1 + e), (10 + 20 * e + 60) / (2 + e), (20 * e + 60) / (1 + e)]
    assert attended.flatten().tolist() == pytest.approx(expected)


def test_attention_over_pairs_equals_torchs_over_the_full_matrix():
    queries, keys, values = torch.randn(3, 7, 2, 4, generator=torch.Generator().manual_seed(0))
    pairs = dag_mask(packed(PAPERS_PARENTS))
    by_head = (tensor.transpose(0, 1) for tensor in (queries, keys, values))
    dense = torch.nn.functional.scaled_dot_product_attention(*by_head, torch.tensor(as_matrix(pairs)).bool())
    sparse = masked_attention(TORCH, queries, keys, values, torch.from_numpy(pairs), torch.zeros(3, 2))
    torch.testing.assert_close(sparse, dense.transpose(0, 1))
