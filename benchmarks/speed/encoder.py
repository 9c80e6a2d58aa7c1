"""Graphs a second in training: the hub's encoder beside Trace-EC's plain recipe, on synthetic jobs."""

import time

import numpy as np
import torch
from pytorch_metric_learning.losses import TripletMarginLoss
from pytorch_metric_learning.miners import MultiSimilarityMiner
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MFConv, global_mean_pool

from encoders.runtime.encoder import PUBLISHED_FORM, Form, Scaling
from encoders.runtime.targets import quantile_labels
from encoders.runtime.training import BATCH_PLANS, Lesson, train_encoder
from tracehub.demo.simulator import simulate
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.runtime.fitting import lesson_of
from tracehub.estimates.methods.runtime.pool import PoolBuilder

_JOBS = 12_000
_PLAIN_BATCHES = 12
_EPOCHS = 4


def run() -> list[dict]:
    builder = PoolBuilder()
    for job in simulate(_JOBS, 0, shape="alibaba", min_tasks=10):
        builder.add(TrainingRun(job))
    lesson = lesson_of(builder.build(), {}, None)
    plain = _plain_rate(lesson)
    rates = {
        "the paper's form": _our_rate(lesson, PUBLISHED_FORM),
        "the hub's form": _our_rate(lesson, Form()),
    }
    return [
        {
            "case": f"Encoder training, {name}",
            "unit": "graphs/s a core",
            "ours": rate,
            "reference": plain,
            "ratio": rate / plain,
        }
        for name, rate in rates.items()
    ]


def _our_rate(lesson: Lesson, form: Form) -> float:
    """Collation included."""
    started = time.process_time()
    _, course = train_encoder(lesson, form, _EPOCHS, progress=lambda done: None)
    return course.graphs / (time.process_time() - started)


def _plain_rate(lesson: Lesson) -> float:
    """Stock MFConv, PyG's loader, and one call of the miner for each target."""
    labels = torch.tensor(quantile_labels(lesson.features.plans[:, lesson.targets]).T)
    scaling = Scaling.of(lesson.features.tasks.nodes[:, :3], 0.05)
    graphs = []
    for plan in range(_PLAIN_BATCHES * BATCH_PLANS):
        graph = lesson.features.tasks.take(np.array([plan]))
        edges = torch.tensor(np.array([graph.parents, graph.children]))
        graphs.append(Data(torch.tensor(scaling(graph.nodes)), edges, y=labels[plan : plan + 1]))
    layers = torch.nn.ModuleList(MFConv(inputs, 64) for inputs in (3, 64, 64, 64))
    optimizer = torch.optim.Adam(layers.parameters(), weight_decay=1e-4)
    miner, triplet_loss = MultiSimilarityMiner(), TripletMarginLoss()
    started = time.process_time()
    for batch in DataLoader(graphs, BATCH_PLANS, shuffle=True):
        states = batch.x
        for layer in layers:
            states = torch.nn.functional.elu(layer(states, batch.edge_index))
        embeddings = torch.nn.functional.dropout(global_mean_pool(states, batch.batch))
        loss = sum(triplet_loss(embeddings, target, miner(embeddings, target)) for target in batch.y.T)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return len(graphs) / (time.process_time() - started)


if __name__ == "__main__":
    for row in run():
        print(row)
