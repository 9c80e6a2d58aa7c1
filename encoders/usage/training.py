"""Fitting the DAG-Transformer to one engine's runs."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from encoders.device import training_device
from encoders.graphs import Graphs, ragged_rows
from encoders.usage.answers import Answers, Calibration
from encoders.usage.batches import Encoding
from encoders.usage.classes import ResourceClasses
from encoders.usage.columns import USAGE
from encoders.usage.lessons import Lesson
from encoders.usage.network import DagTransformer
from encoders.usage.optimizer import Optimizer
from encoders.usage.precedents import PrecedentIndex, precedent_keys
from encoders.usage.predictor import Predictor
from encoders.usage.recall import Memory
from encoders.usage.settings import Settings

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
        self._graphs, self._weights, self._start, self._seed = graphs, weights, start, seed
        self._device = training_device()
        self._encoding = (
            replace(start.encoding, classes=classes) if start else Encoding.fit(graphs, classes, settings)
        )
        self._keys = precedent_keys(graphs)
        self._index = PrecedentIndex.of(self._keys, weights > 0)
        self._memory = Memory.of(graphs, self._encoding)
        self.losses: list[float] = []

    def run(self, tasks_to_see: int, progress: Callable[[float], None]) -> Predictor:
        with torch.random.fork_rng():
            torch.manual_seed(self._seed)
            settings, start = self._encoding.settings, self._start
            network = copy.deepcopy(start.network).float() if start else DagTransformer(settings)
            rate = settings.learning_rate * (_FINE_TUNING_RATE_SHARE if start else 1)
            network = self._descend(
                network.to(self._device), self._lessons(tasks_to_see), tasks_to_see, rate, progress
            )
        usual = Answers.usual(self._graphs.nodes[self._weights > 0, USAGE], self._encoding.classes)
        shapes = len(np.unique(np.maximum.reduceat(self._keys[:, -1], self._graphs.offsets[:-1]) >> 24))
        return Predictor(
            self._encoding, network.cpu(), self._index, self._memory, Calibration(), usual, shapes
        )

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
                    graphs.take(chosen), precedents[rows], self._weights[rows], self._encoding, self._device
                )
            )
        return lessons

    def _descend(
        self,
        network: DagTransformer,
        lessons: list[Lesson],
        tasks_to_see: int,
        rate: float,
        progress: Callable[[float], None],
    ) -> DagTransformer:
        """The rate rises and then falls linearly. The result is a running mean of the weights."""
        steps = math.ceil(tasks_to_see * len(lessons) / sum(len(lesson.weights) for lesson in lessons))
        memory, settings = self._memory.to(self._device), self._encoding.settings
        averaged = copy.deepcopy(network)
        parameters, means = list(network.train().parameters()), list(averaged.parameters())
        # The published form keeps its published optimizer.
        matrices = [] if settings.published_form else network.hidden_matrices()
        optimizer = Optimizer(
            matrices, [each for each in parameters if all(each is not other for other in matrices)]
        )
        mixed = self._device.type == "cuda" and torch.cuda.is_bf16_supported()
        recent = []
        for step in range(steps):
            share = (step + 1) / steps
            lesson = lessons[step % len(lessons)]
            shown, weights = lesson.cut(settings)
            with torch.autocast(self._device.type, torch.bfloat16, enabled=mixed):
                logits, quantities = network(lesson.batch, shown, memory)
            loss = (
                lesson.losses(logits.float(), quantities.float()).mean(0)
                @ weights
                / weights.sum().clamp(min=1)
            )
            network.zero_grad()
            loss.backward()
            optimizer.step(rate * min(share / _WARM_UP_SHARE, 1 - share * (1 - _LAST_RATE_SHARE)))
            with torch.no_grad():
                torch._foreach_lerp_([*means], [*parameters], min(1, max(1 / (step + 1), 8 / steps)))
            recent.append(loss.detach())
            if len(recent) >= steps / _CURVE_POINTS:
                self.losses.append(torch.stack(recent).mean().item())
                recent.clear()
                progress(share)
        return averaged
