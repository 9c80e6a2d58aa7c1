"""Fitting the DAG-Transformer to one engine's runs."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from encoders.data import Graphs, ragged_rows
from encoders.device import mixed_precision, seeded, training_device
from encoders.usage.answers import Answers, Calibration
from encoders.usage.batches import Encoding
from encoders.usage.classes import ResourceClasses
from encoders.usage.columns import USAGE
from encoders.usage.lessons import Lesson
from encoders.usage.network import DagTransformer
from encoders.usage.optimizer import Optimizer
from encoders.usage.precedents import SIZE_BITS, PrecedentIndex, precedent_keys
from encoders.usage.predecessors import Predecessors
from encoders.usage.predictor import Predictor
from encoders.usage.recall import PrecedentTable
from encoders.usage.settings import Settings
from encoders.usage.tensors import TORCH, on_device
from encoders.usage.weights import FIXED, initial_weights, is_hidden_matrix

_LEAST_TASKS_IN_A_BATCH = 512
# More to see makes larger batches, which suits a GPU; every device takes the same steps.
_MAX_STEPS = 2000
_CURVE_POINTS = 20
_WARM_UP_SHARE = 0.05
_LAST_RATE_SHARE = 0.1
_FINE_TUNING_RATE_SHARE = 0.25


class Training:
    """`graphs` are runs, oldest first, with a weight for each task. `start` is a predictor to carry on from."""

    def __init__(
        self,
        graphs: Graphs,
        weights: np.ndarray,
        classes: ResourceClasses,
        settings: Settings,
        start: Predictor | None = None,
        seed: int = 0,
    ) -> None:
        self._graphs, self._task_weights, self._start, self._seed = graphs, weights, start, seed
        self._device = training_device()
        self._encoding = (
            replace(start.encoding, classes=classes) if start else Encoding.fit(graphs, classes, settings)
        )
        self._keys = precedent_keys(graphs)
        self._index = PrecedentIndex.of(self._keys, weights > 0)
        self._table = PrecedentTable.of(graphs, self._encoding)
        self.losses: list[float] = []

    def run(self, tasks_to_see: int, progress: Callable[[float], None]) -> Predictor:
        with seeded(self._seed, self._device):
            settings, start = self._encoding.settings, self._start
            initial = start.weights if start else initial_weights(settings)
            weights = {
                name: torch.asarray(array, device=self._device, copy=True, requires_grad=name != FIXED)
                for name, array in initial.items()
            }
            rate = settings.learning_rate * (_FINE_TUNING_RATE_SHARE if start else 1)
            means = self._descend(weights, self._lessons(tasks_to_see), tasks_to_see, rate, progress)
        trained = {name: mean.cpu().numpy() for name, mean in zip(weights, means, strict=True)}
        usual = Answers.usual(self._graphs.nodes[self._task_weights > 0, USAGE], self._encoding.classes)
        shapes = len(
            np.unique(np.maximum.reduceat(self._keys[:, -1], self._graphs.offsets[:-1]) >> SIZE_BITS)
        )
        return Predictor(self._encoding, trained, self._index, self._table, Calibration(), usual, shapes)

    def _lessons(self, tasks_to_see: int) -> list[Lesson]:
        """Batches are made once, and stay on the device. Each pass cuts their runs at other moments."""
        graphs, precedents = self._graphs, self._index.from_other_periods(self._graphs, self._keys)
        order = np.random.default_rng(self._seed).permutation(len(graphs))
        before = graphs.sizes[order].cumsum() - graphs.sizes[order]
        order, before = order[before < tasks_to_see], before[before < tasks_to_see]
        size = len(graphs.nodes) / math.ceil(
            len(graphs.nodes) / max(_LEAST_TASKS_IN_A_BATCH, tasks_to_see / _MAX_STEPS)
        )
        lessons = []
        for chosen in np.split(order, np.flatnonzero(np.diff(before // size)) + 1):
            rows = ragged_rows(graphs.offsets, chosen)[0]
            lessons.append(
                Lesson.of(
                    graphs.take(chosen),
                    precedents[rows],
                    self._task_weights[rows],
                    self._encoding,
                    self._device,
                )
            )
        return lessons

    def _descend(
        self,
        weights: dict[str, Tensor],
        lessons: list[Lesson],
        tasks_to_see: int,
        rate: float,
        progress: Callable[[float], None],
    ) -> list[Tensor]:
        """The rate rises and then falls linearly. The result is a running mean of the weights."""
        steps = math.ceil(tasks_to_see * len(lessons) / sum(len(lesson.weights) for lesson in lessons))
        table, settings = on_device(self._table, self._device), self._encoding.settings
        network, means = (
            DagTransformer(settings, weights, TORCH),
            [each.detach().clone() for each in weights.values()],
        )
        # The published form keeps its published optimizer.
        matrices = [name for name in weights if is_hidden_matrix(name) and not settings.published_form]
        optimizer = Optimizer(
            [weights[name] for name in matrices], [weights[name] for name in weights if name not in matrices]
        )
        recent = []
        for step in range(steps):
            share = (step + 1) / steps
            lesson = lessons[step % len(lessons)]
            batch, (shown, counted) = lesson.batch, lesson.cut(settings)
            before = Predecessors.of(TORCH, lesson.outcomes, shown)
            # Sharp weights on precedents need more digits than bfloat16 has.
            recalled = network.recall(batch.plan, batch.precedents, before, table)
            with mixed_precision(self._device):
                logits, quantities = network.answer(batch, before, recalled)
            losses = lesson.losses(logits.float(), quantities.float()).mean(0)
            loss = losses @ counted / counted.sum().clamp(min=1)
            loss.backward()
            optimizer.step(rate * min(share / _WARM_UP_SHARE, 1 - share * (1 - _LAST_RATE_SHARE)))
            with torch.no_grad():
                torch._foreach_lerp_([*means], [*weights.values()], min(1, max(1 / (step + 1), 8 / steps)))
            recent.append(loss.detach())
            if len(recent) >= steps / _CURVE_POINTS:
                self.losses.append(torch.stack(recent).mean().item())
                recent.clear()
                progress(share)
        return means
