"""Next task: each task's classes on alibaba-hour, when the tasks before it have finished."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from unittest.mock import patch

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.accuracy.figures import Figure
from benchmarks.accuracy.hub import Hub, read
from benchmarks.accuracy.next_task_baselines import baselines, in_turn, questions, tabulate
from benchmarks.accuracy.next_task_plot import plot_calibration
from benchmarks.accuracy.published_transformer import PublishedClassifier, PublishedConfig, all_pairs
from encoders.dag_transformer import inputs, retrieval
from encoders.dag_transformer.classes import ResourceClasses, class_points
from encoders.dag_transformer.columns import stack
from encoders.dag_transformer.masking import mask_before, task_order
from encoders.dag_transformer.train import NetworkTrainer
from encoders.data import Graphs
from tracehub.estimates.learned.usage_columns import CPU_FLOOR, MEMORY_FLOORS, as_graphs
from tracehub.estimates.loading import load_models
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.models import Snapshot
from tracehub.estimates.snapshots import published_snapshot
from tracehub.workflow.estimate import RESOURCE_CLASSES, TaskEstimate
from tracehub.workflow.types import Workflow

_PROTOCOL = "Next task (alibaba-hour)"
_RESOURCES = ("CPU", "Memory")
_QUESTIONS_AT_A_TIME = 1000
# Networks alone, trained briefly so that all fit in a few minutes. The others are compared with the first.
_SHORT_EPOCHS = 15
_ABLATIONS: dict[str, AbstractContextManager] = {
    "Short training, no trees": nullcontext(),
    "Short, without the DAG mask": patch.object(inputs, "attention_pairs", all_pairs),
    "Short, without retrieval": patch.object(
        retrieval.RetrievalIndex,
        "search",
        lambda _, hashes: np.full(
            (len(hashes), retrieval.LEVELS * retrieval.PER_LEVEL), retrieval.NONE, np.int32
        ),
    ),
}
_PUBLISHED_EPOCHS = 60  # it learns from one task of each job in a pass

Questions = Sequence[tuple[Workflow, int]]


def run(hub: Hub) -> list[Figure]:
    history = sorted(read("alibaba-hour/history.jsonl.gz"), key=lambda trace: trace.start_time or 0)
    test = [Graph(trace) for trace in read("alibaba-hour/test.jsonl.gz")]
    snapshot = published_snapshot()
    assert snapshot is not None
    asked, classes = list(questions(test)), _published_classes(snapshot)
    features, usage = tabulate(test)
    labels = classes.nearest(class_points(usage))
    own = _ask_hub(hub, asked, "contributor")
    methods = baselines([Graph(trace) for trace in history], features, classes) | {
        "TraceHub": _probabilities(own),
        "TraceHub, asked by another account": _probabilities(_ask_hub(hub, asked, "newcomer")),
    }
    methods |= _models_alone(snapshot, as_graphs(map(Graph, history)), as_graphs(test), classes)
    plot_calibration(methods["TraceHub"], labels)
    figures = [figure for name, shares in methods.items() for figure in _class_figures(name, shares, labels)]
    for ours, trees in zip(_of("TraceHub", figures), _of("Boosted trees", figures), strict=True):
        if ours.metric.endswith("%"):
            ours.target = f"at least {trees.value + 2:.2f}"
    return [
        *figures,
        *_quantity_figures(own, usage, [run for trace in test for run in _instance_runtimes(trace)]),
    ]


def _published_classes(snapshot: Snapshot) -> ResourceClasses:
    """From the centres that users are shown."""
    (shown,) = (
        entry for entry in snapshot.reports["usage"]["facts"]["class_centres"] if entry["engine"] == "alibaba"
    )
    centres = [
        [(shown[resource][name]["log_mean"], shown[resource][name]["log_max"]) for name in RESOURCE_CLASSES]
        for resource in ("cpu", "memory")
    ]
    return ResourceClasses(np.array(centres), np.array([CPU_FLOOR, MEMORY_FLOORS["machine_percent"]]))


def _in_batches(asked: Questions) -> Iterator[tuple[list[Workflow], list[int]]]:
    remaining = iter(asked)
    while batch := list(islice(remaining, _QUESTIONS_AT_A_TIME)):
        yield [plan for plan, _ in batch], [task for _, task in batch]


def _ask_hub(hub: Hub, asked: Questions, user: str) -> list[TaskEstimate]:
    return [
        estimate.tasks[task]
        for plans, tasks in _in_batches(asked)
        for estimate, task in zip(hub.estimate(plans, user=user), tasks, strict=True)
    ]


def _models_alone(
    snapshot: Snapshot, history: Graphs, test: Graphs, classes: ResourceClasses
) -> dict[str, np.ndarray]:
    """Their probabilities, without the runs that the hub reads live."""
    order = task_order(test)
    tasks = np.lexsort((order, test.owners))
    running, rows = mask_before(test, tasks[order[tasks] > 0])
    model = load_models(snapshot).usage
    assert model is not None
    predictor = model.scopes["alibaba", "machine_percent"].predictor
    assert predictor is not None
    methods = {"The network and its trees alone": predictor.predict(running).probabilities[rows]}
    predictor.trees = {}
    methods["The network alone"] = predictor.predict(running).probabilities[rows]
    for name, ablation in _ABLATIONS.items():
        with ablation:
            trainer = NetworkTrainer(history, np.ones(len(history.nodes)), classes)
            trainer.fit_network(_SHORT_EPOCHS * len(history.nodes), lambda done: None)
            methods[name] = trainer.predictor({}).predict(running).probabilities[rows]
    published = PublishedClassifier(history, classes, PublishedConfig()).fit(_PUBLISHED_EPOCHS)
    return methods | {"The paper's form": published.probabilities(running)}


def _probabilities(answers: list[TaskEstimate]) -> np.ndarray:
    return np.array(
        [
            [list((resource.probabilities or {}).values()) for resource in (task.cpu, task.memory)]
            for task in answers
        ]
    )


def _of(method: str, figures: list[Figure]) -> list[Figure]:
    return [figure for figure in figures if figure.method == method]


def _class_figures(method: str, probabilities: np.ndarray, labels: np.ndarray) -> Iterator[Figure]:
    for resource, shares, truth in zip(_RESOURCES, probabilities.swapaxes(0, 1), labels.T, strict=True):
        chosen, of_truth = shares.argmax(1), shares[np.arange(len(truth)), truth]
        yield Figure(_PROTOCOL, method, f"{resource} accuracy %", 100 * (chosen == truth).mean())
        yield Figure(
            _PROTOCOL, method, f"{resource} macro F1 %", 100 * f1_score(truth, chosen, average="macro")
        )
        yield Figure(_PROTOCOL, method, f"{resource} log loss", -np.log(of_truth.clip(1e-4)).mean())


def _instance_runtimes(trace: Graph) -> Iterator[np.ndarray]:
    for task in in_turn(trace)[1:]:
        measured = trace.workflow.tasks[task].measured
        yield np.array(measured.runtime_s if measured else [], float)


def _quantity_figures(
    answers: list[TaskEstimate], usage: np.ndarray, runtimes: list[np.ndarray]
) -> Iterator[Figure]:
    protocol = "Next task, quantities (alibaba-hour)"
    truth = np.exp(stack(usage, ("cpu mean", "memory mean", "runtime p50")))
    ours = np.array([(task.cpu.expected, task.memory.expected, task.runtime_s.p50) for task in answers])
    for method, values in (("Median of the test tasks", np.median(truth, 0)), ("TraceHub", ours)):
        errors = np.abs(values - truth).mean(0)
        for metric, error in zip(("cores", "% of memory", "seconds"), errors, strict=True):
            yield Figure(protocol, method, f"MAE, {metric}", error)
    # The trace gives whole seconds.
    held = [
        ((times >= round(task.runtime_s.p10 or 0)) & (times <= round(task.runtime_s.p90 or 0))).mean()
        for task, times in zip(answers, runtimes, strict=True)
    ]
    yield Figure(protocol, "TraceHub", "Instances in p10-p90, %", 100 * float(np.mean(held)))
