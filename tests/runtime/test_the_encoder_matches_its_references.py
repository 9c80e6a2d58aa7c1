import numpy as np
import pytest
import torch
from msgspec.structs import replace
from pytorch_metric_learning.losses import TripletMarginLoss
from pytorch_metric_learning.miners import MultiSimilarityMiner
from sklearn.cluster import DBSCAN

from encoders.features import Columns
from encoders.graph_encoder.clustering import Links, dbscan
from encoders.graph_encoder.embedding import embed
from encoders.graph_encoder.loss import additive_triplet_loss
from encoders.graph_encoder.targets import CANDIDATES, vote
from encoders.graph_encoder.train import Examples, GraphBatch, export_encoder, new_encoder
from tests.runtime.making import chain, jobs
from tracehub.estimates.learned.plans import Plans
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.types import Requested, Task, Workflow

CPU = torch.device("cpu")
FUNNEL = replace(chain(), tasks=[*map(Task, "abcdefghijklm"), Task("end", list("abcdefghijklm"))])
FEATURES = Plans.of([Graph(each) for each in (chain(length=1), *jobs(20), FUNNEL)]).features


def test_the_loss_and_its_gradient_equal_one_miner_call_for_each_target():
    torch.manual_seed(0)
    labels = torch.cat([torch.randint(5, (3, 40)), torch.zeros(1, 40), torch.arange(40)[None]]).long()
    embeddings = (torch.randn(40, 6) + 2 * torch.eye(6)[labels[0]]).requires_grad_()
    miner, triplet_loss = MultiSimilarityMiner(), TripletMarginLoss()
    expected = sum(triplet_loss(embeddings, target, miner(embeddings, target)) for target in labels)
    ours = additive_triplet_loss(embeddings, labels)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*[torch.autograd.grad(loss, embeddings)[0] for loss in (ours, expected)])


@pytest.mark.parametrize("chosen", [[0], [21], range(22)], ids=["one task", "many parents", "a batch"])
def test_the_export_answers_as_the_network_does(chosen):
    examples = Examples(FEATURES, np.zeros((1, 22)), np.ones(22), np.ones(22))
    network, chosen = new_encoder(examples), np.array(chosen)
    expected = network(**GraphBatch.of(examples, chosen, CPU).inputs)
    for ours, theirs in zip(embed(export_encoder(network), FEATURES.take(chosen)), expected, strict=True):
        np.testing.assert_allclose(ours, theirs.detach().numpy(), atol=1e-5)


def test_clusters_of_distinct_plans_equal_dbscan_on_every_run():
    random = np.random.default_rng(0)
    points, runs = random.random((200, 2)), random.choice([1, 1, 1, 3], 200)
    expected = DBSCAN(0.03, min_samples=2).fit_predict(points.repeat(runs, axis=0))
    assert dbscan(Links.among(points, 0.1), 0.03, runs).repeat(runs).tolist() == expected.tolist()


def test_a_diamonds_features_are_those_worked_out_by_hand():
    edges = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}
    tasks = [
        Task(name, edges[name], count, requested=Requested(2))
        for name, count in zip(edges, (1, 3, 7, 1), strict=True)
    ]
    columns = Plans.of([Graph(Workflow(tasks=tasks))]).features.plans
    expected = {
        "tasks": 4,
        "edges": 4,
        "roots": 1,
        "leaves": 1,
        "total_instances": 12,
        "total_cores": 24,
        "width": 2,
    }
    expected |= {
        "max_instances": 7,
        "max_parents": 2,
        "max_depth": 2,
        "max_path_instances": np.log(2 * 8 * 2),
    }
    assert {name: np.expm1(columns[name][0]) for name in expected} == pytest.approx(expected, rel=1e-5)


def test_the_vote_finds_the_feature_that_sets_the_runtime():
    candidates = np.random.default_rng(0).normal(size=(200, 20))
    chosen = vote(Columns(list(CANDIDATES), candidates), 3 * candidates[:, 17])
    assert CANDIDATES[17] in chosen
    assert 5 <= len(chosen) <= 15
