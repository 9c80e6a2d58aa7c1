"""Which of a plan's features the encoder learns to tell apart: Trace-EC's vote."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression

from encoders.features import Columns

CANDIDATES = (
    *("tasks", "edges", "roots", "leaves", "total_instances", "total_cores", "total_memory", "width"),
    *("max_instances", "max_cores", "max_memory", "max_parents", "max_children", "max_depth"),
    *("max_path_instances", "mean_instances", "mean_cores", "mean_memory", "mean_parents", "mean_depth"),
)
_VOTES = 5
_BINS = 16
_MOST_PLANS = 4000


def vote(plans: Columns, log_runtimes: np.ndarray) -> list[str]:
    """The union of the five candidates that PCA, extra trees and RFE each rank highest.

    A log runtime is NaN for a plan with no runtime. With too few runtimes to vote on, the first five are taken.
    """
    timed = np.flatnonzero(~np.isnan(log_runtimes))
    timed = timed[:: len(timed) // _MOST_PLANS + 1]
    candidates = plans.select(CANDIDATES)[timed].astype(np.float64)
    if len(timed) <= len(CANDIDATES) or not np.ptp(candidates, axis=0).any():
        return list(CANDIDATES[:_VOTES])
    candidates = (candidates - candidates.mean(axis=0)) / np.maximum(candidates.std(axis=0), 1e-6)
    components = PCA(_VOTES, svd_solver="full").fit(candidates)
    trees = ExtraTreesRegressor(30, min_samples_leaf=3, random_state=0).fit(candidates, log_runtimes[timed])
    elimination = RFE(LinearRegression(), n_features_to_select=_VOTES).fit(candidates, log_runtimes[timed])
    scores = [
        components.explained_variance_ratio_ @ np.abs(components.components_),
        trees.feature_importances_,
        -elimination.ranking_,
    ]
    return sorted(
        {CANDIDATES[chosen] for score in scores for chosen in np.argsort(-score, kind="stable")[:_VOTES]}
    )


def quantile_labels(columns: np.ndarray) -> np.ndarray:
    """[targets, plans]: each column of [plans, targets] cut into bins of equal share. NaN has its own."""
    columns = np.nan_to_num(columns, nan=-1)
    edges = np.quantile(columns, np.arange(1, _BINS) / _BINS, axis=0)
    return np.array(
        [cuts.searchsorted(column) for cuts, column in zip(edges.T, columns.T, strict=True)], np.int8
    )
