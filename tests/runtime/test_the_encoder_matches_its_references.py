import numpy as np
import pytest
import torch
from msgspec.structs import replace
from pytorch_metric_learning.losses import TripletMarginLoss
from pytorch_metric_learning.miners import MultiSimilarityMiner
from sklearn.cluster import DBSCAN
from torch_geometric.nn import MFConv

from encoders.data import Graphs
from encoders.runtime.clustering import Neighbourhoods
from encoders.runtime.encoder import PUBLISHED_FORM, ByDegree, Encoder, Form, Scaling
from encoders.runtime.features import CANDIDATE_TARGETS
from encoders.runtime.network import Batch, Network, SortedMFConv
from encoders.runtime.targets import vote
from encoders.runtime.triplets import additive_triplet_loss
from tests.runtime.making import chain, jobs
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.runtime.plans import Plans
from tracehub.workflow.types import Requested, Task, Workflow

CPU = torch.device("cpu")
FUNNEL = replace(chain(), tasks=[*map(Task, "abcdefghijklm"), Task("end", list("abcdefghijklm"))])
FEATURES = Plans.of(map(Graph, [*jobs(20), FUNNEL])).features


@pytest.mark.parametrize("aggregation", ["add", "mean"])
def test_the_layer_equals_torch_geometrics(aggregation):
    graphs = FEATURES.tasks
    stock = MFConv(graphs.nodes.shape[1], 8, aggr=aggregation)
    ours = SortedMFConv(graphs.nodes.shape[1], 8, 10, average=aggregation == "mean")
    pairs = zip(stock.lins_l, stock.lins_r, strict=True)
    ours.weight.data = torch.stack([torch.cat([left.weight.T, right.weight.T]) for left, right in pairs])
    ours.bias.data = torch.stack([left.bias for left in stock.lins_l])
    batch = Batch.of(graphs, FEATURES.plans, 10, CPU)
    expected = stock(torch.tensor(graphs.nodes), torch.tensor(np.array([graphs.parents, graphs.children])))
    torch.testing.assert_close(ours(batch.tasks, batch)[ByDegree.of(graphs, 10).places], expected)


def test_the_loss_and_its_gradient_equal_one_miner_call_for_each_target():
    torch.manual_seed(0)
    labels = torch.cat([torch.randint(5, (3, 40)), torch.zeros(1, 40), torch.arange(40)[None]]).long()
    embeddings = (torch.randn(40, 6) + 2 * torch.eye(6)[labels[0]]).requires_grad_()
    miner, triplet_loss = MultiSimilarityMiner(), TripletMarginLoss()
    expected = sum(triplet_loss(embeddings, target, miner(embeddings, target)) for target in labels)
    ours = additive_triplet_loss(embeddings, labels)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*[torch.autograd.grad(loss, embeddings)[0] for loss in (ours, expected)])


@pytest.mark.parametrize("form", [Form(), PUBLISHED_FORM])
def test_numpy_answers_as_the_trained_network_does(form):
    graphs, tasks, plans = FEATURES.tasks, Scaling.of(FEATURES.tasks.nodes, 1), Scaling.of(FEATURES.plans, 1)
    network = Network(form, len(tasks.centre), len(plans.centre), 2).eval()
    scaled = Graphs(tasks(graphs.nodes), graphs.parents, graphs.children, graphs.offsets)
    expected = network(Batch.of(scaled, plans(FEATURES.plans), form.max_degree, CPU))
    weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    for ours, theirs in zip(Encoder(form, weights, tasks, plans).encode(FEATURES), expected, strict=True):
        if theirs is not None:
            np.testing.assert_allclose(ours, theirs.detach().numpy(), atol=1e-5)


def test_clusters_of_distinct_plans_equal_dbscan_on_every_run():
    random = np.random.default_rng(0)
    points, runs = random.random((200, 2)), random.choice([1, 1, 1, 3], 200)
    expected = DBSCAN(0.03, min_samples=2).fit_predict(points.repeat(runs, axis=0))
    assert Neighbourhoods(points, 0.1).clusters(0.03, runs).repeat(runs).tolist() == expected.tolist()


def test_a_diamonds_features_are_those_worked_out_by_hand():
    edges = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}
    tasks = [
        Task(name, edges[name], count, requested=Requested(2))
        for name, count in zip(edges, (1, 3, 7, 1), strict=True)
    ]
    row = Plans.of([Graph(Workflow(tasks=tasks))]).features.plans[0]
    features = dict(zip(CANDIDATE_TARGETS, np.expm1(row), strict=False))
    expected = {
        "tasks": 4,
        "edges": 4,
        "roots": 1,
        "leaves": 1,
        "total instances": 12,
        "total cores": 24,
        "width": 2,
    }
    expected |= {"most instances": 7, "most parents": 2, "depth": 2, "heaviest path": np.log(2 * 8 * 2)}
    assert {name: features[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_the_vote_finds_the_feature_that_sets_the_runtime():
    candidates = np.random.default_rng(0).normal(size=(200, 20))
    chosen = vote(candidates, 3 * candidates[:, 17])
    assert 17 in chosen
    assert 5 <= len(chosen) <= 15
