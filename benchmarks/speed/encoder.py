"""Graphs a second in training: the hub's encoder beside Trace-EC's plain recipe, on synthetic jobs.

Where there is a CUDA card, the hub's encoder also trains on it, beside the same training on two cores.
"""

import time
from collections.abc import Iterator

import numpy as np
import torch
from pytorch_metric_learning.losses import TripletMarginLoss
from pytorch_metric_learning.miners import MultiSimilarityMiner
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MFConv, global_mean_pool

from encoders.device import training_device
from encoders.runtime.encoder import PUBLISHED_FORM, Form, Scaling
from encoders.runtime.targets import quantile_labels
from encoders.runtime.training import BATCH_PLANS, Lesson, train_encoder
from tracehub.demo.simulator import simulate
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.methods.runtime.fitting import lesson_of
from tracehub.estimates.methods.runtime.pool import Pool, PoolBuilder
from tracehub.estimates.methods.runtime.recipe import Recipe

_JOBS = 12_000
_PLAIN_BATCHES = 12
_EPOCHS = 4
_CPU = torch.device("cpu")


def run() -> Iterator[dict]:
    builder = PoolBuilder()
    for job in simulate(_JOBS, 0, shape="alibaba", min_tasks=10):
        builder.add(TrainingRun(job))
    pool = builder.build()
    lesson = lesson_of(pool, {}, None)
    plain = _plain_rate(lesson)
    for name, form in (("the paper's form", PUBLISHED_FORM), ("the hub's form", Form())):
        rate = _our_rate(lesson, form)
        yield {
            "case": f"Encoder training, {name}",
            "unit": "graphs/s a core",
            "ours": rate,
            "reference": plain,
            "ratio": rate / plain,
        }
    if (device := training_device()) != _CPU:
        yield _beside_two_cores(pool, device, torch.cuda.get_device_name(device))


def _beside_two_cores(pool: Pool, device: torch.device, name: str) -> dict:
    """A refresh's own epochs by the wall clock, and the network's error on the newest runs."""
    held_out = pool.validation()
    lesson, later = lesson_of(pool.of_runs(~held_out), {}, None), pool.of_runs(held_out)

    def measure(device: torch.device) -> tuple[float, float]:
        train_encoder(lesson, Form(), 0, device=device, progress=lambda done: None)  # loads the kernels
        started = time.perf_counter()
        # It returns the weights on the host, so the card has finished by then.
        encoder, course = train_encoder(
            lesson, Form(), Recipe().epochs, device=device, progress=lambda done: None
        )
        rate = course.graphs / (time.perf_counter() - started)
        levels = encoder.encode(later.plans.features)[1][later.runs.plans, 0]
        return rate, float(np.abs(levels - later.runs.levels).mean())

    torch.set_num_threads(2)
    (rate, error), (cpu_rate, cpu_error) = measure(device), measure(_CPU)
    return {
        "case": f"Encoder training on {name}, against two cores",
        "unit": "graphs/s",
        "ours": rate,
        "reference": cpu_rate,
        "ratio": rate / cpu_rate,
        "log_error": error,
        "reference_log_error": cpu_error,
    }


def _our_rate(lesson: Lesson, form: Form) -> float:
    """Collation included."""
    started = time.process_time()
    _, course = train_encoder(lesson, form, _EPOCHS, device=_CPU, progress=lambda done: None)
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
