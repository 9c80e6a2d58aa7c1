from math import cos, e, log, sin

import numpy as np
import pytest
import torch

from encoders.dag_transformer.inputs import CHILD, ITSELF, PARENT, attention_pairs
from encoders.dag_transformer.model import DagAttention, DepthEncoding, RetrievalAttention
from encoders.dag_transformer.retrieval import LEVELS, NONE, PER_LEVEL, RETRIEVAL_KEYS
from tests.usage.making import task
from tracehub.estimates.learned.usage_columns import as_graphs
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.types import Workflow

# The seven tasks of the paper's Figure 6: 1-2-3-4, then 4 and 5 join in 6, which 7 follows.
PAPERS_PARENTS = [[], [0], [1], [2], [], [3, 4], [5]]


def packed(dag):
    tasks = [task(str(at), " ".join(map(str, parents))) for at, parents in enumerate(dag)]
    return as_graphs([Graph(Workflow(tasks=tasks))])


def as_matrix(pairs):
    matrix = np.zeros((pairs[0].max() + 1,) * 2, int)
    np.add.at(matrix, (pairs[0], pairs[1]), 1)
    return matrix.tolist()


def test_a_position_is_the_longest_path_from_a_root():
    assert packed(PAPERS_PARENTS).nodes["depth"].tolist() == [0, 1, 2, 3, 0, 4, 5]


def test_the_position_encoding_matches_values_worked_out_by_hand():
    # At width 4 the angles are the depth, and the depth over 10000^(2/4) = 100.
    expected = [[sin(3), cos(3), sin(0.03), cos(0.03)], [0, 1, 0, 1], [0.841471, 0.540302, 0.01, 0.99995]]
    assert DepthEncoding(4)(torch.tensor([3.0, 0, 1])).numpy() == pytest.approx(np.array(expected), abs=1e-6)


def test_a_task_attends_to_itself_its_parents_and_its_children():
    assert as_matrix(attention_pairs(packed(PAPERS_PARENTS))) == [
        [1, 1, 0, 0, 0, 0, 0],
        [1, 1, 1, 0, 0, 0, 0],
        [0, 1, 1, 1, 0, 0, 0],
        [0, 0, 1, 1, 0, 1, 0],
        [0, 0, 0, 0, 1, 1, 0],
        [0, 0, 0, 1, 1, 1, 1],
        [0, 0, 0, 0, 0, 1, 1],
    ]


def test_the_mask_tells_a_parent_from_a_child():
    pairs = {tuple(pair) for pair in attention_pairs(packed([[], [0]])).T.tolist()}
    assert pairs == {(0, 0, ITSELF), (1, 1, ITSELF), (1, 0, PARENT), (0, 1, CHILD)}


@torch.no_grad()
def test_attention_over_pairs_equals_torchs_over_the_full_matrix():
    torch.manual_seed(0)
    tasks, pairs = torch.randn(7, 8), torch.from_numpy(attention_pairs(packed(PAPERS_PARENTS)))
    ours, theirs = DagAttention(8, 2), torch.nn.MultiheadAttention(8, 2)
    theirs.in_proj_weight, theirs.in_proj_bias, theirs.out_proj = (
        ours.project.weight,
        ours.project.bias,
        ours.merge,
    )
    mask = torch.full((2, 7, 7), -torch.inf)
    mask[:, pairs[0], pairs[1]] = ours.relation_bias(pairs[2]).T
    torch.testing.assert_close(ours(tasks, pairs), theirs(tasks, tasks, tasks, attn_mask=mask)[0])


@torch.no_grad()
def test_attention_over_retrieved_tasks_matches_values_worked_out_by_hand():
    attention = RetrievalAttention(1).eval()
    attention.log_scale.zero_()
    attention.level_bias.zero_()
    # Only the first key is known. The two retrieved tasks are 0 and 1 away in it, and the third is not retrieved.
    queries = torch.tensor([[2.0] + [torch.nan] * (len(RETRIEVAL_KEYS) - 1)])
    keys = torch.tensor([[2.0], [2.0], [3.0]]).expand(3, len(RETRIEVAL_KEYS))
    retrieved = torch.tensor([[1, 2] + [NONE] * (LEVELS * PER_LEVEL - 2)])
    total = 1 + 1 / e + 0.01
    summary = attention(queries, retrieved, keys, torch.tensor([[99.0], [10.0], [20.0]]))
    assert summary.flatten().tolist() == pytest.approx([(10 + 20 / e) / total, log(total) / 4])
