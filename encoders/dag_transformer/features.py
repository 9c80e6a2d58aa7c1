"""The features that the network and its trees read. To add one, add a named column here.

Amounts are natural logarithms. NaN is unknown. No feature is an input size, so more input never lowers an answer.
"""

import numpy as np

from encoders.dag_transformer.columns import USAGE, ColumnMap, is_finished, pick, stack
from encoders.dag_transformer.neighbourhoods import Neighbourhood, children, parents, peers, whole_run
from encoders.data import Graphs, ragged_rows

# What a gap of 1 in each feature adds to the distance between two tasks of a run.
_DISTANCE = {"instances": 1.4, "depth": 1, "is root": 6, "parents": 4, "children": 2, "cores": 6, "memory": 8}
_MOST_COMPARED = 64  # finished tasks of a run


def plan_features(graphs: Graphs) -> dict[str, np.ndarray]:
    """What is known before the run."""
    tasks, above, below, run = graphs.nodes, parents(graphs), children(graphs), whole_run(graphs)
    depth, count = tasks["depth"].astype(np.float64), {"instances": tasks["instances"]}
    asked = {
        "instances": _log(tasks["instances"]),
        "cores": _log(tasks["requested cores"]),
        "memory": _log(tasks["requested memory"]),
    }
    of_parents, most = above.mean(asked), run.max({"instances": asked["instances"], "depth": depth})
    return {
        **asked,
        **of_parents,
        **below.mean(asked),
        **run.mean(asked),
        **{name: np.log1p(total) for name, total in (above.sum(count) | below.sum(count)).items()},
        "time limit": _log(tasks["requested seconds"]),
        "tasks": np.log(graphs.sizes[graphs.owners]),
        "depth": np.log1p(depth),
        "height": np.log1p(most["max depth of run"] - depth),
        "parents": np.log1p(graphs.in_degrees),
        "children": np.log1p(graphs.out_degrees),
        "is root": depth == 0,
        "is single": tasks["instances"] == 1,
        "most instances": most["max instances of run"],
        "instances over parents'": asked["instances"] - of_parents["mean instances of parents"],
    }


def progress_features(graphs: Graphs, plan: ColumnMap) -> dict[str, np.ndarray]:
    """What the finished tasks tell. All of it is NaN until one has finished.

    Some jobs start a task beside its parents. It then idles until the slowest has ended, and its mean CPU is
    its work over that time. The finished tasks show whether this is such a job, so much sets work against time.
    """
    above, run, finished = parents(graphs), whole_run(graphs), is_finished(graphs.nodes)
    own = dict(zip(USAGE, stack(graphs.nodes, USAGE).T, strict=True))
    amounts = pick(own, "cpu mean", "memory mean", "runtime max", "span")
    most = above.max(amounts)
    wait, work = most["max runtime max of parents"], own["cpu mean"] + own["runtime p50"]
    habits = {
        "work": work,
        "total work": work + plan["instances"],
        "runtime over wait": own["runtime p50"] - wait,
        "seconds beyond wait": np.arcsinh(np.exp(own["runtime p50"]) - np.exp(wait)),
        "seconds of span to spare": np.arcsinh(np.exp(own["span"]) - np.exp(own["runtime max"])),
        "cpu spread": own["cpu max"] - own["cpu min"],
        "runtime spread": own["runtime max"] - own["runtime p10"],
    }
    usage = pick(
        own, "cpu mean", "cpu max", "memory mean", "memory max", "runtime p10", "runtime p50", "span"
    )
    slowest = above.only("slowest parent", own["runtime max"][graphs.parents] == wait[graphs.children])
    similar, distance = _similar_tasks(graphs, plan, finished, own)
    of_parents, of_run = above.mean(usage | habits), run.mean(usage | habits | {"finished": finished})
    of_similar = similar.mean(usage | {"work": work, "instances": plan["instances"], "wait": wait})
    most_of_run, least = run.max(amounts), above.min(amounts)
    begun = np.where(of_run["mean finished of run"] > 0, 1, np.nan)
    of_run["mean finished of run"] *= begun
    return {
        **own,
        **of_parents,
        **of_run,
        **of_similar,
        **most,
        **least,
        **most_of_run,
        **run.min(amounts),
        **above.max(most),
        **run.only("roots", plan["is root"]).mean(usage),
        **peers(graphs, "its depth", "depth").mean(usage),
        **peers(graphs, "its twins", "instances", "requested cores", "requested memory").mean(usage),
        **slowest.mean(
            pick(own, "cpu mean", "memory mean", "runtime p50")
            | pick(habits, "work", "runtime over wait", "seconds of span to spare")
            | pick(plan, "instances", "depth", "parents", "cores", "memory")
        ),
        "is finished": finished * begun,
        "has a finished parent": ~np.isnan(wait) * begun,
        "distance to similar tasks": np.log1p(distance),
        "instances over similar tasks'": plan["instances"] - of_similar["mean instances of similar tasks"],
        "wait over similar tasks'": wait - of_similar["mean wait of similar tasks"],
        "wait over parents' work": wait - of_parents["mean work of parents"],
        "wait over the run's longest": wait - most_of_run["max runtime max of run"],
        "wait over the quickest parent": wait - least["min runtime max of parents"],
        "work handed down": of_parents["mean total work of parents"] - plan["instances"],
        "work handed down over wait": of_parents["mean total work of parents"] - plan["instances"] - wait,
    }


def retrieval_features(retrieved: ColumnMap, progress: ColumnMap) -> dict[str, np.ndarray]:
    """For the trees alone: what the retrieved tasks used, against how this run has gone.

    Stored trees read these by position, so a change here needs a new snapshot format.
    """
    cores, seconds = retrieved["cpu mean"], retrieved["runtime p50"]
    wait = progress["max runtime max of parents"]
    return {
        "expected work": cores + seconds,
        "expected work over wait": cores + seconds - wait,
        "expected work over the run's longest": cores + seconds - progress["max runtime max of run"],
        "expected runtime over wait": seconds - wait,
        "expected cpu over parents'": cores - progress["max cpu mean of parents"],
    }


def _similar_tasks(
    graphs: Graphs, plan: ColumnMap, finished: np.ndarray, usage: ColumnMap
) -> tuple[Neighbourhood, np.ndarray]:
    """The finished tasks of each task's run, weighed by how like it they are, and the distance to the nearest."""
    places = np.nan_to_num(stack(plan, [*_DISTANCE])) * [*_DISTANCE.values()]
    rows = finished.nonzero()[0]
    if graphs.sizes.max() > _MOST_COMPARED:
        # The deepest are kept. Their numbers break ties, since the order in which tasks are listed must not.
        keys = np.array([*usage.values(), *places.T, -plan["depth"], graphs.owners])
        rows = rows[np.lexsort(keys[:, rows])]
        owners = graphs.owners[rows]
        rows = rows[np.arange(len(rows)) - owners.searchsorted(owners) < _MOST_COMPARED]
    members, offsets = ragged_rows(
        graphs.owners[rows].searchsorted(np.arange(len(graphs) + 1)), graphs.owners
    )
    similar = Neighbourhood("similar tasks", rows[members], offsets[1:] - offsets[:-1])
    distances = np.abs(places[similar.members] - places.repeat(similar.sizes, 0)).sum(1)
    (least,) = similar.reduce(np.minimum, distances[None])
    similar.weights = np.exp(least.repeat(similar.sizes) - distances)
    return similar, least


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(values.astype(np.float64) + 0.01)
