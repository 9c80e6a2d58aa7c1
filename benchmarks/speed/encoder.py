"""Graphs a second in training: the hub's encoder beside Trace-EC's plain recipe, on synthetic jobs.

Where there is a CUDA card, the hub's encoder also trains on it, beside the same training on two cores.
"""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from pytorch_metric_learning.losses import TripletMarginLoss
from pytorch_metric_learning.miners import MultiSimilarityMiner
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import MFConv, global_mean_pool

from benchmarks.accuracy.published_encoder import CPU, INPUTS, history_of, published_examples, train_published
from encoders.device import training_device
from encoders.graph_encoder.embedding import embed
from encoders.graph_encoder.model import GraphEncoder, Standardize
from encoders.graph_encoder.targets import vote
from encoders.graph_encoder.train import (
    BATCH_PLANS,
    Examples,
    GraphBatch,
    export_encoder,
    new_encoder,
    random_batches,
    train,
)
from tracehub.demo.simulator import simulate
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.training.dataset import validation_split
from tracehub.estimates.training.history import TrainingRuns
from tracehub.estimates.training.regressor import EPOCHS, LEARNING_RATE, examples_of

_JOBS = 12_000
_PLAIN_BATCHES = 12
_EPOCHS = 4


def run() -> Iterator[dict]:
    history = history_of(map(TrainingRun, simulate(_JOBS, 0, shape="alibaba", min_tasks=10)))
    published, ours = published_examples(history), _examples(history)
    plain = _plain_rate(published)
    for name, examples, fit in (
        ("the paper's form", published, partial(train_published, published.features)),
        ("the hub's form", ours, partial(_train, new_encoder(ours))),
    ):
        started = time.process_time()  # collation included
        fit(batches := random_batches(examples, _EPOCHS, CPU))
        rate = _graphs(batches) / (time.process_time() - started)
        yield {
            "case": f"Encoder training, {name}",
            "unit": "graphs/s a core",
            "ours": rate,
            "reference": plain,
            "ratio": rate / plain,
        }
    if (device := training_device()) != CPU:
        yield _beside_two_cores(history, device, torch.cuda.get_device_name(device))


def _examples(history: TrainingRuns) -> Examples:
    data = history.training_set()
    return examples_of(data, vote(data.features.plans, data.medians))


def _train(encoder: GraphEncoder, batches: list[GraphBatch]) -> None:
    train(encoder, batches, LEARNING_RATE, lambda done: None)


def _graphs(batches: list[GraphBatch]) -> int:
    return sum(len(batch.log_runtimes) for batch in batches)


def _beside_two_cores(history: TrainingRuns, device: torch.device, name: str) -> dict:
    """A refresh's own epochs by the wall clock, and the network's error on the newest runs."""
    held_out = validation_split(history.runs.workspaces, history.runs.starts, history.runs.configurations)
    examples, later = _examples(history.where(~held_out)), history.where(held_out)

    def measure(device: torch.device) -> tuple[float, float]:
        _train(new_encoder(examples), random_batches(examples, 0, device))  # loads the kernels
        started, encoder = time.perf_counter(), new_encoder(examples)
        # It brings the losses to the host, so the card has finished by then.
        _train(encoder, batches := random_batches(examples, EPOCHS, device))
        rate = _graphs(batches) / (time.perf_counter() - started)
        predicted = embed(export_encoder(encoder), later.plans.features)[1][later.runs.plans]
        return rate, float(np.abs(predicted - later.runs.log_runtimes).mean())

    torch.set_num_threads(2)
    (rate, error), (cpu_rate, cpu_error) = measure(device), measure(CPU)
    return {
        "case": f"Encoder training on {name}, against two cores",
        "unit": "graphs/s",
        "ours": rate,
        "reference": cpu_rate,
        "ratio": rate / cpu_rate,
        "log_error": error,
        "reference_log_error": cpu_error,
    }


def _plain_rate(examples: Examples) -> float:
    """Stock MFConv, PyG's loader, and one call of the miner for each target."""
    labels, scale = torch.tensor(examples.labels.T), Standardize(examples.features.tasks.select(INPUTS))
    graphs = []
    for plan in range(_PLAIN_BATCHES * BATCH_PLANS):
        one = examples.features.take(np.array([plan]))
        edges = torch.tensor(np.array([one.graphs.parents, one.graphs.children]))
        graphs.append(Data(scale(torch.tensor(one.tasks.select(INPUTS))), edges, y=labels[plan : plan + 1]))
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
