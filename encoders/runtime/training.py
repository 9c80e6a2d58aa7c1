"""Training the graph encoder: seeded, on batches collated once and kept on the device."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from encoders.device import seeded, training_device
from encoders.runtime.encoder import Encoder, Form, Scaling
from encoders.runtime.features import Features
from encoders.runtime.network import Batch, Network
from encoders.runtime.targets import quantile_labels
from encoders.runtime.triplets import additive_triplet_loss

BATCH_PLANS = 128
_BATCH_TASKS = 8000
_MOST_BATCHES = 700
# An epoch is cut short at these, so that training takes a bounded time.
_EPOCH_BATCHES = 120
_EPOCH_TASKS = 220_000
_TRIPLET_WEIGHT = 0.3  # of the mean over targets, beside the runtime's absolute error
_CURVE_POINTS = 20


@dataclass
class Lesson:
    """Distinct plans to learn from."""

    features: Features
    targets: list[int]  # columns of the plans' features
    levels: np.ndarray  # NaN where no run has a runtime
    heads: np.ndarray  # which head learns the plan's level
    head_count: int
    weights: np.ndarray  # how often each plan is drawn


@dataclass
class Course:
    losses: list[float]  # at even intervals
    graphs: int  # how many were seen


@dataclass
class _Step:
    batch: Batch
    labels: torch.Tensor
    levels: torch.Tensor
    heads: torch.Tensor


def train_encoder(
    lesson: Lesson,
    form: Form,
    epochs: float,
    *,
    start: Encoder | None = None,
    device: torch.device | None = None,
    progress: Callable[[float], None],
) -> tuple[Encoder, Course]:
    """The encoder, its output not yet scaled, and how its training went. It may go on from `start`."""
    features, device, random = lesson.features, device or training_device(), np.random.default_rng(0)
    encoder = start or _untrained(features, form)
    with seeded(0, device):
        network = Network(form, len(encoder.tasks.centre), len(encoder.plans.centre), lesson.head_count)
        if start:
            network.load_state_dict({name: torch.tensor(array) for name, array in start.weights.items()})
        elif not form.published:
            network.heads.bias.data += float(np.nansum(lesson.levels) / len(lesson.levels))
        wanted = np.clip(epochs * len(lesson.levels) / BATCH_PLANS, 2 * epochs, _EPOCH_BATCHES * epochs)
        steps = _collate(lesson, encoder, min(int(wanted) + 1, _MOST_BATCHES), random, device)
        affordable = _EPOCH_TASKS * epochs / np.mean([len(step.batch.tasks) for step in steps])
        order = np.resize(np.arange(len(steps)), int(min(wanted, affordable)) + 1)
        rate = 1e-3 if form.published else 2e-3 if start else 5e-3
        losses = _descend(network.to(device), [steps[index] for index in order], rate, progress)
    weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    curve = [float(part.mean()) for part in np.array_split(losses, min(_CURVE_POINTS, len(losses)))]
    return replace(encoder, weights=weights, output=None), Course(
        curve, sum(len(steps[index].levels) for index in order)
    )


def _untrained(features: Features, form: Form) -> Encoder:
    tasks = features.tasks.nodes[:, :3] if form.published else features.tasks.nodes
    return Encoder(form, {}, Scaling.of(tasks, 0.05), Scaling.of(features.plans, 0.05))


def _collate(
    lesson: Lesson, encoder: Encoder, count: int, random: np.random.Generator, device: torch.device
) -> list[_Step]:
    targets = lesson.features.plans[:, lesson.targets]
    # With the runtime among the targets, plans that lie close together also run alike.
    labels = quantile_labels(targets if encoder.form.published else np.column_stack([targets, lesson.levels]))
    steps = []
    for drawn in random.choice(len(targets), (count, BATCH_PLANS), p=lesson.weights / lesson.weights.sum()):
        drawn = drawn[np.sort(np.unique(drawn, return_index=True)[1])]
        drawn = drawn[: max(1, lesson.features.tasks.sizes[drawn].cumsum().searchsorted(_BATCH_TASKS))]
        features = lesson.features.take(drawn)
        graphs = replace(features.tasks, nodes=encoder.tasks(features.tasks.nodes))
        batch = Batch.of(graphs, encoder.plans(features.plans), encoder.form.max_degree, device)
        answers = labels[:, drawn], lesson.levels[drawn].astype(np.float32), lesson.heads[drawn, None]
        steps.append(_Step(batch, *[torch.as_tensor(array, device=device) for array in answers]))
    return steps


def _descend(
    network: Network, steps: list[_Step], rate: float, progress: Callable[[float], None]
) -> np.ndarray:
    optimizer: torch.optim.Optimizer
    if network.form.published:
        optimizer = torch.optim.Adam(network.parameters(), rate, weight_decay=1e-4, fused=True)
    else:
        optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    losses = []
    for index, step in enumerate(steps):
        done = (index + 0.5) / len(steps)
        if not network.form.published:
            optimizer.param_groups[0]["lr"] = rate * min(done / 0.15, (1 - done) / 0.85)
        embeddings, levels = network(step.batch)
        loss = additive_triplet_loss(embeddings, step.labels)
        if levels is not None:
            errors = (levels.gather(1, step.heads)[:, 0] - step.levels.nan_to_num()).abs()
            loss = _TRIPLET_WEIGHT * loss / len(step.labels) + (errors * step.levels.isfinite()).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
        if index % 100 == 0:
            progress(done)
    return torch.stack(losses).cpu().numpy()
