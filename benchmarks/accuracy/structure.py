"""The structure protocol: with each lab left out in turn and no names, which pipeline is a plan, and which task?"""

import csv
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from benchmarks.accuracy.figures import Figure
from benchmarks.accuracy.hub import Hub, read
from benchmarks.accuracy.published_encoder import history_of
from encoders.features import describe_bare
from encoders.graph_encoder.alignment import Parents
from encoders.graph_encoder.contrastive import train_on_variations
from encoders.graph_encoder.embedding import embed
from encoders.graph_encoder.train import export_encoder
from tests.real_data import DATA
from tracehub.estimates.learned.alignment import compare
from tracehub.estimates.learned.dag_search import SHORTLIST, DagSearch
from tracehub.estimates.learned.plans import Plans
from tracehub.estimates.methods.inputs import Graph, TrainingRun
from tracehub.estimates.training.pipelines import find_pipelines
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.pseudonyms import Pseudonymizer

_RIGHT = "Nearest is the right pipeline (%)"
_TOOL = "Right tool (%)"


@dataclass
class Run:
    lab: str
    pipeline: str
    tools: list[str]  # only to score with
    shared: TrainingRun

    @property
    def plan(self) -> Graph:
        return Graph(as_plan(self.shared.workflow))


def run(hub: Hub) -> list[Figure]:
    """Each fold trains a model of its own, so the hub is not asked."""
    with (DATA / "labs/runs.csv").open() as listing:
        rows = [
            (row["lab"], row["pipeline"].removeprefix("nf-core/"), row["path"])
            for row in csv.DictReader(listing)
        ]
    labs = list(_runs(rows))
    files = [(file.name.partition("-")[0], file) for file in sorted((DATA / "wfformat/nextflow").iterdir())]
    known = {each.pipeline for each in labs}
    others = list(_runs([("wfformat", name, file) for name, file in files if name not in known]))
    return [
        *_pipelines("labs", labs, []),
        *_pipelines(f"labs, beside {len(others)} other nf-core pipelines", labs, others),
        *_tasks([each for each in labs if each.shared.workflow.edges_known]),
    ]


def _runs(rows: list[tuple]) -> Iterator[Run]:
    for lab, pipeline, path in rows:
        for workflow in read(path):
            account = int.from_bytes(lab.encode()[-7:])
            shared = TrainingRun(Pseudonymizer(lab.encode()).anonymize(workflow), account, account)
            yield Run(lab, pipeline, [task.tool.casefold() for task in workflow.tasks], shared)


def _pipelines(name: str, labs: list[Run], others: list[Run]) -> list[Figure]:
    marks = defaultdict(list)
    for lab in sorted({each.lab for each in labs if each.shared.workflow.edges_known}):
        pool = [each for each in labs if each.lab != lab] + others
        pipelines = find_pipelines(history_of(each.shared for each in pool))
        index, with_edges = pipelines.index, [each for each in pool if each.shared.workflow.edges_known]
        of_plans = {each.shared.plan: each.pipeline for each in pool}
        of_shapes = {Plans.of([each.shared]).shapes[0]: each.pipeline for each in with_edges}
        ablations = _ablations(pipelines.search)
        for asked in (each for each in labs if each.lab == lab and each.shared.workflow.edges_known):
            [match] = pipelines.match(plans := Plans.of([asked.plan]))
            if asked.pipeline not in of_shapes.values():
                marks["TraceHub", "A new pipeline is novel (%)"].append(not match.known)
                continue
            members = index.fingerprints[index.clusters == match.cluster.id - index.first_id]
            marks["TraceHub", _RIGHT].append({of_plans[plan] for plan in members} == {asked.pipeline})
            found = {of_plans[plan] for plan in match.similar_plans}
            marks["TraceHub", "Its runs are used, and no others (%)"].append(found == {asked.pipeline})
            for method, nearest in ablations.items():
                marks[method, _RIGHT].append(
                    of_shapes[nearest(plans.features.graphs.parents_of(0))] == asked.pipeline
                )
    counts = len(marks["TraceHub", _RIGHT]), len(marks["TraceHub", "A new pipeline is novel (%)"])
    protocol = "Structure: {}; {} runs of another lab's pipeline and {} of a new one".format(name, *counts)
    return [
        Figure(protocol, method, metric, 100 * np.mean(values), "at least 90" * (metric == _RIGHT))
        for (method, metric), values in marks.items()
    ]


def _ablations(search: DagSearch) -> dict[str, Callable[[Parents], int]]:
    """Each gives the shape of the nearest stored DAG."""
    dags = [search.dags.parents_of(row) for row in range(len(search.shapes))]
    alone = replace(search, accounts=np.arange(len(dags)))

    def encoded_by(steps: int | None) -> DagSearch:
        encoder = export_encoder(train_on_variations(dags, steps))
        return replace(alone, encoder=encoder, points=embed(encoder, describe_bare(dags))[0])

    def by_size(dag: Parents) -> np.ndarray:
        return np.abs(np.log(search.dags.sizes / len(dag))).argsort(kind="stable")[:SHORTLIST]

    def aligned_among(rows: np.ndarray, dag: Parents) -> int:
        few = DagSearch(search.dags.take(rows), search.shapes[rows], rows, None, np.empty(0))
        return few.candidates(dag, 0)[0].shape

    trained, untrained = alone if search.encoder else encoded_by(None), encoded_by(0)
    return {
        "The nearest task count": lambda dag: search.shapes[by_size(dag)[0]],
        "An untrained encoder alone": lambda dag: search.shapes[untrained.shortlist(dag, 0)[0]],
        "The encoder alone": lambda dag: search.shapes[trained.shortlist(dag, 0)[0]],
        "Alignment, shortlist by task count": lambda dag: aligned_among(by_size(dag), dag),
        "Alignment, shortlist by an untrained encoder": lambda dag: untrained.candidates(dag, 0)[0].shape,
        "Alignment, shortlist by the encoder": lambda dag: trained.candidates(dag, 0)[0].shape,
    }


def _tasks(labs: list[Run]) -> list[Figure]:
    """Over the plan's tasks whose tool the other lab's run has too."""
    marks = defaultdict(list)
    for asked, other in product(labs, labs):
        if asked.pipeline != other.pipeline or asked.lab == other.lab:
            continue
        found = zip(
            asked.tools, compare(asked.plan, other.shared).candidates, _twins(asked.plan), strict=True
        )
        common = [
            (tool, [other.tools[at] for at in its], twins)
            for tool, its, twins in found
            if tool in other.tools
        ]
        groups = defaultdict(Counter)
        for tool, _, twins in common:
            groups[twins][tool] += 1
        figures = {
            _TOOL: 100 * np.mean([tools[:1] == [tool] for tool, tools, _ in common]),
            "The most that is possible (%)": 100
            * sum(max(each.values()) for each in groups.values())
            / len(common),
            "Among the candidates (%)": 100 * np.mean([tool in tools for tool, tools, _ in common]),
            "Candidates a task": np.mean([len(tools) for _, tools, _ in common]),
        }
        for group, metric in product((asked.pipeline, "All pairs"), figures):
            marks[group, metric].append(figures[metric])
    protocol = f"Structure: labs, tasks of {len(marks['All pairs', _TOOL])} pairs of runs"
    return [
        Figure(protocol, group, metric, np.mean(values), "at least 75" * (metric == _TOOL))
        for (group, metric), values in marks.items()
    ]


def _twins(plan: Graph) -> list[tuple]:
    """Tasks with the same place and requests get the same counterpart from any method that ignores names and order."""
    return list(zip(plan.shape.tasks, [task.requested for task in plan.workflow.tasks], strict=True))
