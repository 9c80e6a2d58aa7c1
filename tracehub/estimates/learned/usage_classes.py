"""One engine's classes, fitted so that no account can move them, and as `/api/v1/models/` shows them."""

from typing import Any

import numpy as np

from encoders.dag_transformer.classes import RESOURCES, ResourceClasses, class_points
from encoders.statistics import grouped_quantile
from tracehub.estimates.learned.usage_columns import CPU_FLOOR, MEMORY_FLOORS, Scope
from tracehub.estimates.learned.usage_pool import UsageDataset
from tracehub.estimates.methods.pooling import QUORUM, account_weights
from tracehub.workflow.estimate import RESOURCE_CLASSES

_PROFILE_QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)
_LEAST_DEVIATION = 0.25  # in logarithms
_RULE = (
    "Take the mean and the maximum over a task's successful instances, raise each to the floor if it is below, "
    "and take natural logarithms. The class is that of the nearest centre (log_mean, log_max), by Euclidean "
    "distance. CPU is an instance's cpu_mean_cores; memory is its memory_peak or, without one, its memory_mean."
)


def without_outlier(data: UsageDataset) -> UsageDataset:
    """Without the account that is least like the others, if there are three others and it is unlike them.

    Weights cannot do this: K-means gives far points a centre, however little they weigh.
    """
    accounts, account_of_run = np.unique(data.runs["account"], return_inverse=True)
    if len(accounts) <= QUORUM:
        return data
    owners, quantiles = account_of_run[data.graphs.owners], []
    for column in class_points(data.graphs.nodes).reshape(len(owners), -1).T:
        known = ~np.isnan(column) & (data.weights > 0)
        for share in _PROFILE_QUANTILES:
            quantiles.append(
                grouped_quantile(column[known], owners[known], len(accounts), data.weights[known], share)
            )
    profiles = np.ma.masked_invalid(quantiles)
    gaps = np.sqrt(np.square(profiles - np.ma.median(profiles, 1, keepdims=True)).mean(0).filled(0))
    # A flood, or a single run, is the likelier to be the odd one.
    volumes = np.log(np.bincount(owners))
    deviations = gaps * (1 + np.abs(volumes - np.median(volumes)))
    return data.where(account_of_run != deviations.argmax()) if deviations.max() > _LEAST_DEVIATION else data


def fit_classes(data: UsageDataset, scope: Scope) -> ResourceClasses:
    accounts, weights = data.runs["account"][data.graphs.owners], data.weights
    # Of two accounts neither is a majority, and a single run would weigh as much as the other's thousands.
    if len(np.unique(accounts)) >= QUORUM:
        weights = weights * account_weights(accounts)
    floors = np.array([CPU_FLOOR, MEMORY_FLOORS[scope[1]]])
    return ResourceClasses.fit(class_points(data.graphs.nodes), weights, floors)


def describe_classes(classes: ResourceClasses, scope: Scope) -> dict[str, Any]:
    engine, memory_unit = scope
    shown: dict[str, Any] = {"engine": engine, "memory_unit": memory_unit, "rule": _RULE}
    for resource, unit, floor, centres in zip(
        RESOURCES, ("cores", memory_unit), classes.floors.tolist(), classes.centres, strict=True
    ):
        by_class = {
            name: {"mean": float(np.exp(mean)), "max": float(np.exp(most)), "log_mean": mean, "log_max": most}
            for name, (mean, most) in zip(RESOURCE_CLASSES, centres.tolist(), strict=True)
        }
        shown[resource] = None if np.isnan(centres).any() else {"unit": unit, "floor": floor, **by_class}
    return shown
