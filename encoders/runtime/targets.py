"""Which of a plan's features the encoder learns to tell apart: Trace-EC's vote."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression

from encoders.runtime.features import CANDIDATE_TARGETS

_VOTES = 5
_BINS = 16
_MOST_PLANS = 4000


def vote(plan_features: np.ndarray, levels: np.ndarray) -> list[int]:
    """The union of the five candidates that PCA, extra trees and RFE each rank highest.

    A level is NaN for a plan with no runtime. With too few runtimes to vote on, the first five are taken.
    """
    timed = np.flatnonzero(~np.isnan(levels))
    timed = timed[:: len(timed) // _MOST_PLANS + 1]
    candidates = plan_features[timed, : len(CANDIDATE_TARGETS)].astype(np.float64)
    if len(timed) <= len(CANDIDATE_TARGETS) or not np.ptp(candidates, axis=0).any():
        return list(range(_VOTES))
    candidates = (candidates - candidates.mean(axis=0)) / np.maximum(candidates.std(axis=0), 1e-6)
    components = PCA(_VOTES, svd_solver="full").fit(candidates)
    trees = ExtraTreesRegressor(30, min_samples_leaf=3, random_state=0).fit(candidates, levels[timed])
    elimination = RFE(LinearRegression(), n_features_to_select=_VOTES).fit(candidates, levels[timed])
    scores = [
        components.explained_variance_ratio_ @ np.abs(components.components_),
        trees.feature_importances_,
        -elimination.ranking_,
    ]
    return sorted({int(chosen) for score in scores for chosen in np.argsort(-score, kind="stable")[:_VOTES]})


def quantile_labels(columns: np.ndarray) -> np.ndarray:
    """[targets, plans]: each column of [plans, targets] cut into bins of equal share. NaN has its own."""
    columns = np.nan_to_num(columns, nan=-1)
    edges = np.quantile(columns, np.arange(1, _BINS) / _BINS, axis=0)
    return np.array(
        [cuts.searchsorted(column) for cuts, column in zip(edges.T, columns.T, strict=True)], np.int8
    )
