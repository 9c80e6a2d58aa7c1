"""DAGs as the arrays that the network reads."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from encoders.data import Graphs
from encoders.usage.arrays import Array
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
    """What the plans say."""

    plan: Array  # [tasks, plan features]
    positions: Array  # [tasks, POSITION_WIDTH]
    sizes: Array  # [graphs]
    owners: Array  # [tasks]: the graph of each
    pairs: Array  # [3, pairs]: see `dag_mask`
    precedents: Array  # [tasks, slots]: see `PrecedentIndex.find`


@dataclass
class Outcomes:
    """What the finished tasks used, and the tasks that it bears on."""

    usage: Array  # [tasks, usage columns]: 0 where unknown
    known: Array  # [tasks, usage columns]: 1 or 0
    roots: Array  # [tasks, 1]: true or false
    owners: Array  # [tasks]
    parents: Array  # [edges]
    children: Array  # [edges]
    peers: Array  # [tasks, kinds]: see `peer_groups`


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

    def features(self, graphs: Graphs) -> np.ndarray:
        return _linear_features(graphs) if self.settings.published_form else plan_features(graphs)

    def batch(self, graphs: Graphs, features: np.ndarray, precedents: np.ndarray) -> Batch:
        depths = graphs.nodes[:, DEPTH] * self.settings.depth_positions
        return Batch(
            self.plan_scale(features),
            position_encoding(depths.astype(np.int64), POSITION_WIDTH),
            graphs.sizes,
            graphs.owners,
            dag_mask(graphs) if self.settings.dag_mask else no_mask(graphs),
            precedents,
        )

    def outcomes(self, graphs: Graphs, keys: np.ndarray) -> Outcomes:
        usage = log_usage(graphs.nodes[:, USAGE], self.classes.memory_floor)
        return Outcomes(
            self.usage_scale(usage),
            1.0 - np.isnan(usage),
            graphs.nodes[:, DEPTH, None] == 0,
            graphs.owners,
            graphs.parents,
            graphs.children,
            peer_groups(graphs, keys),
        )


def in_parts(graphs: Graphs, tasks: int) -> Iterator[Graphs]:
    """Whole DAGs in their order, about this many tasks at a time."""
    if len(graphs.nodes) <= tasks:
        return iter([graphs])
    starts = np.flatnonzero(np.diff(graphs.offsets[:-1] // tasks)) + 1
    return map(graphs.take, np.split(np.arange(len(graphs)), starts))


def _linear_features(graphs: Graphs) -> np.ndarray:
    return np.column_stack([graphs.nodes[:, INSTANCES], graphs.nodes[:, USAGE]]).astype(np.float64)
