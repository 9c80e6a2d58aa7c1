"""Trace-EC (Scheinert et al. 2021) in its own form, from the layers and the loss that the hub uses."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, elu
from torch_geometric.nn import MFConv, global_mean_pool

from encoders.device import seeded
from encoders.features import Features
from encoders.graph_encoder.embedding import network_inputs
from encoders.graph_encoder.loss import additive_triplet_loss
from encoders.graph_encoder.model import Standardize
from encoders.graph_encoder.targets import quantile_labels, vote
from encoders.graph_encoder.train import Examples, GraphBatch, random_batches
from tracehub.estimates.learned.plans import PackedPlans
from tracehub.estimates.methods.inputs import TrainingRun
from tracehub.estimates.training.history import HistoryBuilder, TrainingRuns

RADIUS = 10**-3.5
EPOCHS = 3
INPUTS = ("instances", "cores", "memory")
CPU = torch.device("cpu")


class TraceEC(nn.Module):
    """Four MFConv layers that sum over parents, and a mean over tasks."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        self.columns = [features.task_names.index(name) for name in INPUTS]
        self.scale = Standardize(features.tasks.select(INPUTS))
        self.convs = nn.ModuleList(MFConv(inputs, 64) for inputs in (len(INPUTS), 64, 64, 64))

    def forward(self, tasks: Tensor, edge_index: Tensor, batch: Tensor, plans: Tensor) -> Tensor:
        states = self.scale(tasks[:, self.columns])
        for conv in self.convs:
            states = elu(conv(states, edge_index))
        return dropout(global_mean_pool(states, batch, len(plans)), 0.5, self.training)

    @torch.no_grad()
    def embed(self, features: Features) -> np.ndarray:
        pieces = (network_inputs(features.take(piece)) for piece in features.graphs.pieces())
        tensors = ({name: torch.tensor(array) for name, array in inputs.items()} for inputs in pieces)
        return torch.cat([self.eval()(**inputs) for inputs in tensors]).numpy()


def history_of(runs: Iterable[TrainingRun]) -> TrainingRuns:
    builder = HistoryBuilder(PackedPlans())
    for run in runs:
        builder.add(run)
    return builder.build()


def published_examples(history: TrainingRuns) -> Examples:
    """The runtime chooses the targets, and is not one of them."""
    data = history.training_set()
    labels = quantile_labels(data.features.plans.select(vote(data.features.plans, data.medians)))
    return Examples(data.features, labels, data.medians, np.ones(len(data.medians)))


def train_published(features: Features, batches: Sequence[GraphBatch]) -> TraceEC:
    with seeded(0, CPU):
        network = TraceEC(features)
        optimizer = torch.optim.Adam(network.parameters(), weight_decay=1e-4, fused=True)
        for batch in batches:
            optimizer.zero_grad()
            additive_triplet_loss(network(**batch.inputs), batch.labels).backward()
            optimizer.step()
    return network


def trace_ec(history: TrainingRuns) -> TraceEC:
    examples = published_examples(history)
    return train_published(examples.features, random_batches(examples, EPOCHS, CPU))


def standardized(embeddings: np.ndarray, like: np.ndarray) -> np.ndarray:
    scaled = (embeddings - like.mean(axis=0)) / np.maximum(like.std(axis=0), 1e-3)
    return scaled / (np.linalg.norm(scaled, axis=1, keepdims=True) + 1e-3)
