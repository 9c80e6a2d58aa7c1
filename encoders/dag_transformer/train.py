"""Fitting the DAG-Transformer and its trees to one engine's runs."""

import math
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from encoders.dag_transformer.classes import CLASSES, RESOURCES, ResourceClasses, class_points
from encoders.dag_transformer.columns import INSTANCE_SHARES, RUNTIME_QUANTILES, TARGETS, pick
from encoders.dag_transformer.inputs import InputEncoder, all_features
from encoders.dag_transformer.masking import is_next, mask_at_random, mask_before, sample_tasks
from encoders.dag_transformer.model import LOGITS, DagTransformer
from encoders.dag_transformer.predictor import UsagePredictor
from encoders.dag_transformer.support import Support
from encoders.dag_transformer.trees import fit_class_trees, rows_for_trees
from encoders.data import Graphs, ragged_rows
from encoders.device import mixed_precision, seeded, training_device
from encoders.export import export, load_weights
from encoders.gbdt import BoostedTrees

_LEARNING_RATE, _FINE_TUNING_RATE = 6e-3, 1.5e-3
_LEAST_TASKS_IN_A_BATCH = 512
_MAX_STEPS = 2000  # more to see makes larger batches
_LATER_TASK_WEIGHT = 0.3  # a scheduler asks mostly about the tasks that can start now
_CURVE_POINTS = 20


class NetworkTrainer:
    """`runs` are oldest first, with a weight for each task. `start` is a predictor to carry on from."""

    def __init__(
        self, runs: Graphs, weights: np.ndarray, classes: ResourceClasses, start: UsagePredictor | None = None
    ) -> None:
        self._runs, self._weights, self._classes, self._device = runs, weights, classes, training_device()
        self._rate = _FINE_TUNING_RATE if start else _LEARNING_RATE
        self.encoder = InputEncoder.fit(runs, weights > 0, classes, start.encoder if start else None)
        self.retrieved = self.encoder.index.search_out_of_fold(runs)
        with seeded(0, self._device):
            self.network = DagTransformer(len(self.encoder.plan.names), len(self.encoder.progress.names))
        if start:
            load_weights(self.network, start.network)

    def fit_network(self, tasks_to_see: int, progress: Callable[[float], None]) -> list[float]:
        """Returns the loss curve. The network ends as a moving average of its weights."""
        size = min(len(self._weights), max(_LEAST_TASKS_IN_A_BATCH, tasks_to_see // _MAX_STEPS))
        steps, network = math.ceil(tasks_to_see / size), self.network.to(self._device).train()
        optimizer = torch.optim.AdamW(
            network.parameters(), self._rate, (0.9, 0.98), weight_decay=0.1, fused=True
        )
        schedule = linear_schedule(optimizer, steps)
        average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(max(0, 1 - 8 / steps)))
        losses, curve = [], []
        with seeded(0, self._device):
            for step, (inputs, answers) in enumerate(islice(self._batches(size), steps), 1):
                with mixed_precision(self._device):
                    logits, targets, _ = network(**inputs)
                loss = usage_loss(logits.float(), targets.float(), **answers)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                schedule.step()
                average.update_parameters(network)
                losses.append(loss.detach())
                if len(losses) >= steps / _CURVE_POINTS:
                    curve.append(torch.stack(losses).mean().item())
                    losses.clear()
                    progress(step / steps)
        network.load_state_dict(average.module.state_dict())
        network.cpu().eval()
        return curve

    def fit_trees(self, budget: float) -> dict[str, BoostedTrees]:
        """After the network, whose retrieval they read. For `budget`, see `sample_tasks`."""
        runs, encoder, tables, answered = self._runs, self.encoder, [], []
        for tasks in sample_tasks(runs, self._weights > 0, budget):
            masked, rows = mask_before(runs, tasks)
            if (kept := np.isin(rows, rows_for_trees(masked))).any():
                features, rows, tasks = all_features(masked), rows[kept], tasks[kept]
                queries = encoder.query.transform(features)[rows].astype(np.float32)
                arrays = queries, self.retrieved[tasks], encoder.keys, encoder.values
                summary = self.network.retrieval(*map(torch.from_numpy, arrays)).detach().numpy()
                tables.append(encoder.tree_inputs(features, rows, summary))
                answered.append(tasks)
        if not tables:
            return {}
        tasks = np.concatenate(answered)
        labels = self._classes.nearest(class_points(runs.nodes[tasks]))
        return fit_class_trees(np.concatenate(tables), labels, self._weights[tasks])

    def predictor(self, trees: dict[str, BoostedTrees]) -> UsagePredictor:
        sample = self._runs.take(np.array([0, 0]))
        inputs = self.encoder.inputs(sample, all_features(sample), self.retrieved[: len(sample.nodes)])
        example = {name: torch.tensor(np.ascontiguousarray(array)) for name, array in inputs.items()}
        axes = {name: [1 if name == "pairs" else 0] for name in example}
        # In single precision, the order of tasks and the rest of a batch would show in the last digit.
        exported = export(deepcopy(self.network).double(), example, axes)
        return UsagePredictor(self.encoder, Support.of(self._runs), exported, trees)

    def _batches(self, size: int) -> Iterator[tuple[dict[str, Tensor], dict[str, Tensor]]]:
        """Endless. Each pass masks the runs at other moments."""
        runs, encoder, random = self._runs, self.encoder, np.random.default_rng(0)
        stored = self._tensors({"keys": encoder.keys, "values": encoder.values})
        while True:
            order = random.permutation(len(runs))
            numbers = runs.sizes[order].cumsum() * round(len(runs.nodes) / size) // (len(runs.nodes) + 1)
            for chosen in np.split(order, np.flatnonzero(np.diff(numbers)) + 1):
                rows = ragged_rows(runs.offsets, chosen)[0]
                masked, to_come = mask_at_random(runs.take(chosen), random)
                inputs = encoder.inputs(masked, all_features(masked), self.retrieved[rows])
                urgency = to_come * np.where(is_next(masked), 1, _LATER_TASK_WEIGHT)
                answers = {
                    "labels": encoder.values[rows, :LOGITS].reshape(-1, len(RESOURCES), CLASSES),
                    "truth": encoder.target.transform(pick(runs.nodes[rows], *TARGETS)),
                    "weights": self._weights[rows] * urgency,
                }
                yield self._tensors(inputs | stored), self._tensors(answers)

    def _tensors(self, arrays: Mapping[str, np.ndarray | Tensor]) -> dict[str, Tensor]:
        tensors = {name: torch.as_tensor(array) for name, array in arrays.items()}
        return {
            name: (tensor.float() if tensor.is_floating_point() else tensor).contiguous().to(self._device)
            for name, tensor in tensors.items()
        }


def usage_loss(logits: Tensor, targets: Tensor, labels: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """The classes' cross-entropy, the amounts' absolute error and the runtime's pinball loss."""
    entropy = -(logits.log_softmax(2) * labels).sum((1, 2))
    known, truth = ~truth.isnan(), truth.nan_to_num()
    errors = ((targets[:, :2] - truth[:, :2]).abs() * known[:, :2]).sum(1)
    # Each predicted quantile is scored against each of the task's own, which stand for its instances.
    gaps = (truth[:, None, 2:] - targets[:, 2:, None]) * known[:, None, 2:]
    levels, shares = gaps.new_tensor([*RUNTIME_QUANTILES.values()]), gaps.new_tensor(INSTANCE_SHARES)
    pinball = (levels[:, None] * gaps + (-gaps).relu()).sum(1) @ shares
    return (entropy + errors + pinball) @ weights / weights.sum().clamp(min=1)


def linear_schedule(optimizer: torch.optim.Optimizer, steps: int) -> torch.optim.lr_scheduler.LRScheduler:
    """As in the paper, the rate rises and then falls linearly."""
    return torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(20 * (step + 1) / steps, 1 - 0.9 * step / steps)
    )
