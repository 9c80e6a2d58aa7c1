"""DAGs as the tensors that the network reads."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from encoders.graphs import Graphs
from encoders.usage.classes import ResourceClasses
from encoders.usage.columns import DEPTH, INSTANCES, USAGE, log_usage
from encoders.usage.features import Scale, plan_features
from encoders.usage.precedents import peer_groups
from encoders.usage.settings import Settings
from encoders.usage.structure import dag_mask, no_mask, position_encoding

POSITION_WIDTH = 16
_LEAST_USAGE_SPREAD = 0.3


@dataclass
class Batch:
    plan: Tensor  # [tasks, plan features]
    usage: Tensor  # [tasks, usage columns]: 0 where unknown
    known: Tensor  # [tasks, usage columns]: 1 or 0
    positions: Tensor  # [tasks, POSITION_WIDTH]
    roots: Tensor  # [tasks, 1]: 1 or 0
    sizes: Tensor  # [graphs, 1]
    owners: Tensor  # [tasks]: the graph of each
    parents: Tensor  # [edges]
    children: Tensor  # [edges]
    pairs: Tensor  # [3, pairs]: see `dag_mask`
    peers: Tensor  # [tasks, kinds]: see `peer_groups`
    precedents: Tensor  # [tasks, slots]: see `PrecedentIndex.find`

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(getattr(self, field.name).to(device) for field in fields(self)))


@dataclass
class Encoding:
    """All that is fitted to one engine's tasks before the network sees them."""

    settings: Settings
    classes: ResourceClasses
    plan_scale: Scale
    usage_scale: Scale

    @classmethod
    def fit(cls, graphs: Graphs, classes: ResourceClasses, settings: Settings) -> "Encoding":
        usage = log_usage(graphs.nodes[:, USAGE], classes.memory_floor)
        if settings.published_form:
            plan_scale = Scale.min_max(_linear_features(graphs))
        else:
            plan_scale = Scale.standard(plan_features(graphs))
        return cls(settings, classes, plan_scale, Scale.standard(usage, _LEAST_USAGE_SPREAD))

    def batch(
        self, graphs: Graphs, keys: np.ndarray, precedents: np.ndarray, dtype: type = np.float32
    ) -> Batch:
        settings, usage = self.settings, graphs.nodes[:, USAGE]
        depths = graphs.nodes[:, DEPTH].astype(np.int64)
        amounts = [
            self.plan_scale(_linear_features(graphs) if settings.published_form else plan_features(graphs)),
            self.usage_scale(log_usage(usage, self.classes.memory_floor)),
            ~np.isnan(usage),
            position_encoding(depths * settings.depth_positions, POSITION_WIDTH),
            depths[:, None] == 0,
            graphs.sizes[:, None],
        ]
        pairs = dag_mask(graphs) if settings.dag_mask else no_mask(graphs)
        indices = [
            graphs.owners,
            graphs.parents,
            graphs.children,
            pairs,
            peer_groups(graphs, keys),
            precedents,
        ]
        arrays: list[np.ndarray] = [np.ascontiguousarray(amount, dtype) for amount in amounts] + indices
        return Batch(*map(torch.from_numpy, arrays))

    def class_shares(self, graphs: Graphs) -> Tensor:
        """[tasks, 2, classes]."""
        return torch.from_numpy(self.classes.soft_labels(graphs.nodes[:, USAGE])).float()


def in_parts(graphs: Graphs, tasks: int) -> Iterator[Graphs]:
    """Whole DAGs in their order, about this many tasks at a time."""
    if len(graphs.nodes) <= tasks:
        return iter([graphs])
    starts = np.flatnonzero(np.diff(graphs.offsets[:-1] // tasks)) + 1
    return map(graphs.take, np.split(np.arange(len(graphs)), starts))


def _linear_features(graphs: Graphs) -> np.ndarray:
    return np.column_stack([graphs.nodes[:, INSTANCES], graphs.nodes[:, USAGE]]).astype(np.float64)
