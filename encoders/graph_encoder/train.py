"""Training the graph encoder: seeded, on batches that are collated once and kept on the device."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from encoders.device import seeded, training_device
from encoders.export import export
from encoders.features import Features
from encoders.graph_encoder.embedding import network_inputs
from encoders.graph_encoder.loss import additive_triplet_loss
from encoders.graph_encoder.model import GraphEncoder
from encoders.inference import ExportedModule

BATCH_PLANS = 128
_BATCH_TASKS = 8000
_MOST_BATCHES = 700
# An epoch is cut short at these, so that training takes a bounded time.
_EPOCH_BATCHES, _EPOCH_TASKS = 120, 220_000
_TRIPLET_WEIGHT = 0.3  # of the mean over targets, beside the log runtime's absolute error
_CURVE_POINTS = 20


@dataclass
class Examples:
    """Distinct plans to learn from."""

    features: Features
    labels: np.ndarray  # [targets, plans]: plans with the same label are drawn together
    log_runtimes: np.ndarray  # NaN where unknown
    weights: np.ndarray  # how often each is drawn


class GraphBatch(NamedTuple):
    inputs: dict[str, Tensor]
    labels: Tensor
    log_runtimes: Tensor

    @classmethod
    def of(cls, examples: Examples, drawn: np.ndarray, device: torch.device) -> "GraphBatch":
        drawn = drawn[: max(2, examples.features.graphs.sizes[drawn].cumsum().searchsorted(_BATCH_TASKS))]
        inputs = network_inputs(examples.features.take(drawn))
        return cls(
            {name: torch.as_tensor(array, device=device) for name, array in inputs.items()},
            torch.as_tensor(examples.labels[:, drawn], device=device),
            torch.as_tensor(examples.log_runtimes[drawn], dtype=torch.float32, device=device),
        )


def new_encoder(examples: Examples) -> GraphEncoder:
    with seeded(0, torch.device("cpu")):
        encoder = GraphEncoder(examples.features.tasks.values, examples.features.plans.values)
    known = examples.log_runtimes[np.isfinite(examples.log_runtimes)]
    nn.init.constant_(encoder.head.bias, known.mean() if len(known) else 0)
    return encoder


def random_batches(examples: Examples, epochs: float, device: torch.device | None = None) -> list[GraphBatch]:
    """One for each step. A long training repeats them."""
    count, random = len(examples.features), np.random.default_rng(0)
    steps = int(epochs * np.clip(count / BATCH_PLANS, 2, _EPOCH_BATCHES)) + 1
    draws = random.choice(
        count, (min(steps, _MOST_BATCHES), BATCH_PLANS), p=examples.weights / examples.weights.sum()
    )
    distinct: Iterator[np.ndarray] = (row[np.sort(np.unique(row, return_index=True)[1])] for row in draws)
    batches = [GraphBatch.of(examples, drawn, device or training_device()) for drawn in distinct]
    affordable = _EPOCH_TASKS * epochs / np.mean([len(batch.inputs["tasks"]) for batch in batches])
    return [batches[step % len(batches)] for step in range(min(steps, int(affordable) + 1))]


def train(
    encoder: GraphEncoder, batches: Sequence[GraphBatch], rate: float, progress: Callable[[float], None]
) -> list[float]:
    """Returns the loss at even intervals. The learning rate rises to `rate` and falls again."""
    encoder.to(batches[0].labels.device).train()
    optimizer = torch.optim.AdamW(encoder.parameters(), rate, weight_decay=0.05, fused=True)
    done = (np.arange(len(batches) + 1) + 0.5) / len(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: float(min(done[step] / 0.15, (1 - done[step]) / 0.85))
    )
    losses = []
    for step, batch in enumerate(batches):
        embeddings, predicted = encoder(**batch.inputs)
        errors = (predicted - batch.log_runtimes.nan_to_num()).abs() * batch.log_runtimes.isfinite()
        triplets = additive_triplet_loss(embeddings, batch.labels) / len(batch.labels)
        loss = errors.mean() + _TRIPLET_WEIGHT * triplets
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        losses.append(loss.detach())
        if step % 100 == 0:
            progress(float(done[step]))
    return [float(part.mean()) for part in torch.stack(losses).cpu().tensor_split(_CURVE_POINTS) if len(part)]


def export_encoder(encoder: GraphEncoder) -> ExportedModule:
    example = {
        "tasks": torch.zeros(7, len(encoder.scale_tasks.mean)),
        "edge_index": torch.tensor([[0, 0, 1, 4, 5], [1, 2, 2, 5, 6]]),
        "batch": torch.tensor([0, 0, 0, 1, 2, 2, 2]),
        "plans": torch.zeros(3, len(encoder.scale_plans.mean)),
    }
    return export(encoder, example, {"tasks": [0], "edge_index": [1], "batch": [0], "plans": [0]})
