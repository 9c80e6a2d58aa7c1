"""The hub's DAG-Transformer beside the published size (width 512, 6 layers), on synthetic jobs and one core."""

import resource
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.published_transformer import PUBLISHED_SIZE, PublishedClassifier
from encoders.dag_transformer.classes import ResourceClasses, class_points
from encoders.dag_transformer.columns import USAGE
from encoders.dag_transformer.predictor import UsagePredictor
from encoders.dag_transformer.train import NetworkTrainer
from encoders.data import Graphs
from tracehub.demo.simulator import simulate
from tracehub.estimates.learned.usage_columns import as_graphs, scope_of
from tracehub.estimates.learned.usage_model import EngineUsage, UsageModel
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.outcomes import as_plan

_JOBS = 2000
_BATCH = 200
_ONE_BY_ONE = 40


def run() -> list[dict]:
    torch.set_num_threads(1)
    threadpool_limits(1)  # NumPy too, as in the hub's processes
    jobs = _jobs_with_usage()
    classes = ResourceClasses.fit(class_points(jobs.nodes), np.ones(len(jobs.nodes)), np.full(2, 0.01))
    trainer = NetworkTrainer(jobs, np.ones(len(jobs.nodes)), classes)
    published = PublishedClassifier(jobs, classes, PUBLISHED_SIZE)
    our_rate = _training_rate(
        2 * _JOBS, lambda mark: trainer.fit_network(2 * len(jobs.nodes), lambda _: mark())
    )
    published_rate = _training_rate(_JOBS // 4, lambda mark: published.fit(1 / 4, mark))
    ours = trainer.predictor({})
    results = [_compared("DAG-Transformer, jobs trained a second", our_rate, published_rate)]
    singles = [jobs.take(np.array([job])) for job in range(_ONE_BY_ONE)]
    for name, batches in (("in batches", [jobs.take(np.arange(_BATCH))]), ("one by one", singles)):
        count = sum(map(len, batches))
        rates = (
            count / _seconds(partial(_predict_all, ours, batches)),
            count / _seconds(_forward_passes(published, batches)),
        )
        results.append(_compared(f"DAG-Transformer, jobs predicted a second {name}", *rates))
    return [*results, _whole_prediction(ours, classes)]


def _jobs_with_usage() -> Graphs:
    """The simulator's Alibaba-shaped jobs measure no usage, and any numbers cost the same time."""
    jobs, random = (
        as_graphs(map(Graph, simulate(_JOBS, shape="alibaba", min_tasks=10))),
        np.random.default_rng(0),
    )
    for name in USAGE:
        jobs.nodes[name] = random.normal(size=len(jobs.nodes))
    return jobs


def _training_rate(jobs: int, train: Callable[[Callable[[], None]], object]) -> float:
    """Timed between evenly spaced marks, which leaves out what torch loads on first use."""
    marks: list[float] = []
    train(lambda: marks.append(time.process_time()))
    return jobs / len(marks) / float(np.diff(marks).mean())


def _predict_all(predictor: UsagePredictor, batches: list[Graphs]) -> None:
    for batch in batches:
        predictor.predict(batch)


def _forward_passes(published: PublishedClassifier, batches: list[Graphs]) -> Callable[[], object]:
    """The reference has it easy: single precision, and its tensors are made beforehand."""
    inputs = [published.inputs(jobs) for jobs in batches]
    return torch.inference_mode()(lambda: [published.network(*tensors) for tensors in inputs])


def _whole_prediction(predictor: UsagePredictor, classes: ResourceClasses) -> dict:
    jobs = simulate(3000, seed=1, shape="alibaba", min_tasks=10)
    plans = [Graph(as_plan(job)) for job in jobs if len(job.tasks) == 15]
    model = UsageModel({scope_of(plans[0].workflow): EngineUsage(classes, predictor, np.zeros(1, int))})
    assert all(model.predict(plans))
    return {
        "name": "Task usage of an unseen 15-task plan",
        "ms_alone": 1000 * _seconds(lambda: [model.predict([plan]) for plan in plans]) / len(plans),
        "ms_in_a_batch": 1000 * _seconds(lambda: model.predict(plans)) / len(plans),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }


def _seconds(work: Callable[[], object]) -> float:
    """The least CPU time of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def _compared(name: str, ours: float, published: float) -> dict:
    return {"name": name, "ours": ours, "published_size": published, "ratio": ours / published}
