"""Finding an engine's pipelines."""

from dataclasses import replace

import numpy as np

from encoders.features import describe_bare
from encoders.graph_encoder.clustering import Links
from encoders.graph_encoder.embedding import embed
from encoders.inference import ExportedModule
from encoders.statistics import find, ranks_within
from tracehub.estimates.learned.dag_search import SHORTLIST, DagSearch, searchable
from tracehub.estimates.learned.pipelines import MOST_SIMILAR_PLANS, Pipelines, pipeline_keys
from tracehub.estimates.training.clustering import cluster_index, scan
from tracehub.estimates.training.history import TrainingRuns

_MOST_DAGS = 300  # each is aligned with its shortlist
_LEAST_SIGNIFICANCE = 0.07  # more than a match needs, since one false link joins two whole clusters


def find_pipelines(history: TrainingRuns, encoder: ExportedModule | None = None) -> Pipelines:
    """DBSCAN, in which two plans are near if they share a key or their DAGs align. `encoder` may be kept."""
    plans, search = history.plans, _dag_search(history, encoder)
    keys, firsts, key_of_plan = np.unique(pipeline_keys(plans), return_index=True, return_inverse=True)
    pairs = [
        (shape, other.shape)
        for row, shape in enumerate(search.shapes.tolist())
        for other in search.candidates(search.dags.parents_of(row), shape)
        if other.significance > _LEAST_SIGNIFICANCE
    ]
    # A run whose edges are unknown joins its workspace's run with the same tasks and known edges.
    named = np.flatnonzero(plans.distinctive & (plans.names != 0))
    pairs += dict(zip(plans.names[named].tolist(), plans.shapes[named].tolist(), strict=True)).items()
    rows = find(keys, np.array(pairs, np.int64).reshape(-1, 2))
    ends = np.hstack([[np.arange(len(plans)), firsts[key_of_plan]], firsts[rows[rows[:, 0] >= 0]].T])
    # One run of a distinctive DAG is a pipeline already.
    clusters = scan(history, Links(ends[0], ends[1], np.zeros(len(ends[0]))), 1, extra_runs=plans.distinctive)
    index = cluster_index(history, plans.features.outlines, clusters)
    return Pipelines(index, search, keys, clusters[firsts], *_representatives(history, key_of_plan))


def _dag_search(history: TrainingRuns, encoder: ExportedModule | None) -> DagSearch:
    plans = history.plans
    runs = history.runs[searchable(plans)[history.runs.plans]]
    runs = runs[np.nan_to_num(runs.starts).argsort(kind="stable")]
    runs = runs[np.unique(plans.shapes[runs.plans], return_index=True)[1]]
    # Accounts take turns, each with its newest DAGs.
    runs = runs[_places(runs.accounts, np.nan_to_num(runs.starts)).argsort(kind="stable")[:_MOST_DAGS]]
    graphs = plans.features.graphs.take(runs.plans)
    accounts = np.unique(runs.accounts, return_inverse=True)[1]
    search = DagSearch(
        replace(graphs, nodes=graphs.nodes[:, :1]), plans.shapes[runs.plans], accounts, None, np.empty(0)
    )
    if len(runs) <= SHORTLIST:
        return search
    dags = [graphs.parents_of(row) for row in range(len(graphs))]
    if not encoder:
        # torch takes seconds to load, which a small hub and a warm start are spared.
        from encoders.graph_encoder.contrastive import train_on_variations
        from encoders.graph_encoder.train import export_encoder

        encoder = export_encoder(train_on_variations(dags))
    return replace(search, encoder=encoder, points=embed(encoder, describe_bare(dags))[0])


def _representatives(history: TrainingRuns, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Offsets by key, and fingerprints. Accounts take turns, each with its largest plan and then its newest."""
    runs = history.runs[history.plans.distinctive[history.runs.plans]]
    sources = np.unique(np.column_stack([keys[runs.plans], runs.accounts]), axis=0, return_inverse=True)[1]
    largest = _places(sources, history.plans.features.plans["total_instances"][runs.plans]) == 0
    turns = np.where(largest, -1, _places(sources, np.nan_to_num(runs.starts)))
    ordered = runs.plans[np.lexsort((turns, keys[runs.plans]))]
    ordered = ordered[np.sort(np.unique(ordered, return_index=True)[1])]
    kept = ordered[_places(keys[ordered], np.zeros(len(ordered))) < MOST_SIMILAR_PLANS]
    return keys[kept].searchsorted(np.arange(keys.max() + 2)), history.plans.fingerprints[kept]


def _places(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """0 for the highest value of each group, 1 for the next. Ties keep their order."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return (ranks_within(groups, -values) * sizes[groups]).astype(int)
