"""The DAG-Transformer as Yu et al. (2022) published it, built from the hub's layers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import global_mean_pool

from encoders.dag_transformer.classes import CLASSES, RESOURCES, UNKNOWN, ResourceClasses, class_points
from encoders.dag_transformer.columns import USAGE, is_finished, stack, without_usage
from encoders.dag_transformer.inputs import attention_pairs, in_batches
from encoders.dag_transformer.masking import mask_before, task_order
from encoders.dag_transformer.model import DepthEncoding, EncoderLayer
from encoders.dag_transformer.train import linear_schedule
from encoders.data import Graphs, ragged_rows

_JOBS_IN_A_BATCH = 100


@dataclass(frozen=True)
class PublishedConfig:
    width: int = 64
    layers: int = 3
    heads: int = 4
    learning_rate: float = 2e-3
    with_dag: bool = True  # the mask and the positions
    latest_only: bool = False  # of the finished tasks, only the last one's usage is shown


PUBLISHED_SIZE = PublishedConfig(width=512, layers=6, heads=8, learning_rate=1e-4)


class ResidualBlock(nn.Module):
    """X + Conv(Conv(X)) without activation, after a map to `width`. A 1x1 convolution is a linear map."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.widen = nn.Linear(inputs, width)
        self.convolutions = nn.Sequential(nn.Linear(width, width), nn.Linear(width, width))

    def forward(self, inputs: Tensor) -> Tensor:
        tasks = self.widen(inputs)
        return tasks + self.convolutions(tasks)


class PublishedDagTransformer(nn.Module):
    """Conv(ResNet(X) + ResNet(P)), the encoder layers, and a mean over tasks (section 3.4.3).

    Shapes: features [tasks, 12], zero for the unfinished -> the next task's logits [jobs, cpu and memory, classes].
    """

    def __init__(self, config: PublishedConfig) -> None:
        super().__init__()
        width = config.width
        self.features = ResidualBlock(1 + len(USAGE), width)
        self.positions = nn.Sequential(DepthEncoding(16), ResidualBlock(16, width))
        self.project = nn.Linear(width, width)
        self.layers = nn.ModuleList(EncoderLayer(width, config.heads, 0.1) for _ in range(config.layers))
        self.classifier = nn.Linear(width, len(RESOURCES) * CLASSES)

    def forward(self, features: Tensor, depths: Tensor, pairs: Tensor, jobs: Tensor) -> Tensor:
        tasks = self.project(self.features(features) + self.positions(depths))
        for layer in self.layers:
            tasks = layer(tasks, pairs)
        return self.classifier(global_mean_pool(tasks, jobs)).unflatten(1, (len(RESOURCES), CLASSES))


def all_pairs(graphs: Graphs) -> np.ndarray:
    """As `attention_pairs`, with every pair of one DAG's tasks and nothing to tell them apart."""
    attended, offsets = ragged_rows(graphs.offsets, graphs.owners)
    attending = np.arange(len(graphs.nodes)).repeat(np.diff(offsets))
    return np.stack([attending, attended, np.zeros_like(attended)])


class PublishedClassifier:
    def __init__(self, jobs: Graphs, classes: ResourceClasses, config: PublishedConfig) -> None:
        self._jobs, self._classes, self._config = jobs, classes, config
        self._least, self._range = np.nanmin(_linear(jobs), 0), np.ptp(np.nan_to_num(_linear(jobs)), 0) + 1e-9
        torch.manual_seed(0)
        self.network = PublishedDagTransformer(config)

    def fit(self, epochs: float, on_step: Callable[[], None] = lambda: None) -> "PublishedClassifier":
        """Adam on hard labels. A pass learns from one task of each job."""
        steps = max(1, round(epochs * len(self._jobs) / min(len(self._jobs), _JOBS_IN_A_BATCH)))
        optimizer = torch.optim.Adam(self.network.parameters(), self._config.learning_rate, (0.9, 0.98))
        schedule = linear_schedule(optimizer, steps)
        for tasks in islice(self._batches(), steps):
            labels = torch.from_numpy(self._classes.nearest(class_points(self._jobs.nodes[tasks])))
            logits = self.network(*self.inputs(mask_before(self._jobs, tasks)[0]))
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits.mT, labels, ignore_index=UNKNOWN).backward()
            optimizer.step()
            schedule.step()
            on_step()
        self.network.eval()
        return self

    @torch.inference_mode()
    def probabilities(self, running: Graphs) -> np.ndarray:
        """[jobs, cpu and memory, classes], of each job's next task."""
        return (
            torch.cat([self.network(*self.inputs(jobs)) for jobs in in_batches(running, 2000)])
            .softmax(2)
            .numpy()
        )

    def inputs(self, jobs: Graphs) -> list[Tensor]:
        config = self._config
        if config.latest_only:
            finished = np.bincount(jobs.owners, is_finished(jobs.nodes))
            jobs = without_usage(jobs, task_order(jobs) != finished[jobs.owners] - 1)
        features = (
            np.nan_to_num((_linear(jobs) - self._least) / self._range) * is_finished(jobs.nodes)[:, None]
        )
        pairs = attention_pairs(jobs) if config.with_dag else all_pairs(jobs)
        pairs[2] = 0  # the paper's mask does not tell a parent from a child
        arrays = features.astype(np.float32), jobs.nodes["depth"] * config.with_dag, pairs, jobs.owners
        return [torch.from_numpy(array) for array in arrays]

    def _batches(self) -> Iterator[np.ndarray]:
        jobs, random = self._jobs, np.random.default_rng(0)
        in_order = np.lexsort((task_order(jobs), jobs.owners))
        while True:
            tasks = random.permutation(in_order[jobs.offsets[:-1] + random.integers(1, jobs.sizes)])
            yield from np.array_split(tasks, max(1, len(tasks) // _JOBS_IN_A_BATCH))


def _linear(jobs: Graphs) -> np.ndarray:
    return np.column_stack([jobs.nodes["instances"], np.exp(stack(jobs.nodes, USAGE))])
