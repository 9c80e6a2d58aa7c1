"""The hub's DAG-Transformer beside the published size (width 512, 6 layers), on synthetic jobs and one core."""

import resource
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from encoders.data import Graphs, GraphsBuilder
from encoders.usage.classes import ResourceClasses
from encoders.usage.columns import COLUMNS, USAGE, USAGE_COLUMNS
from encoders.usage.network import DagTransformer
from encoders.usage.precedents import precedent_keys
from encoders.usage.predecessors import Predecessors
from encoders.usage.predictor import Predictor
from encoders.usage.settings import PUBLISHED_SIZE, Settings
from encoders.usage.tensors import TORCH, on_device
from encoders.usage.training import Training
from tracehub.demo.simulator import simulate
from tracehub.estimates.methods.inputs import Graph, Query
from tracehub.estimates.methods.usage import estimate_usage
from tracehub.estimates.methods.usage.learned import Learned
from tracehub.estimates.methods.usage.model import UsageModel
from tracehub.estimates.methods.usage.rows import MEMORY_FLOORS, scope_of, task_rows
from tracehub.workflow.estimate import Estimate, TaskEstimate
from tracehub.workflow.outcomes import as_plan

_JOBS = 2000
_BATCH = 200
_ONE_BY_ONE = 40


def run() -> list[dict]:
    torch.set_num_threads(1)
    threadpool_limits(1)  # NumPy too, as in the hub's processes
    jobs = _jobs_with_usage()
    classes = ResourceClasses.fit(jobs.nodes[:, USAGE], MEMORY_FLOORS["machine_percent"])
    _train(jobs, classes, Settings(), passes=0.01)  # loads what torch loads on first use
    ours, our_rate = _train(jobs, classes, Settings(), passes=2)
    published, published_rate = _train(jobs, classes, PUBLISHED_SIZE, passes=0.1)
    results = [_compared("DAG-Transformer, jobs trained a second", our_rate, published_rate)]
    singles = [jobs.take(np.array([job])) for job in range(_ONE_BY_ONE)]
    for name, batches in (("in batches", [jobs.take(np.arange(_BATCH))]), ("one by one", singles)):
        count = sum(map(len, batches))
        rates = (
            count / _seconds(lambda batches=batches: [ours.predict(batch) for batch in batches]),
            count / _seconds(_forward_passes(published, batches)),
        )
        results.append(_compared(f"DAG-Transformer, jobs predicted a second {name}", *rates))
    return [*results, _whole_estimate(ours)]


def _jobs_with_usage() -> Graphs:
    """The simulator's Alibaba-shaped jobs measure no usage, and any numbers cost the same time."""
    builder = GraphsBuilder(COLUMNS)
    for job in map(Graph, simulate(_JOBS, shape="alibaba", min_tasks=10)):
        builder.add(task_rows(job), job.dag.parents)
    jobs = builder.build()
    jobs.nodes[:, USAGE] = np.random.default_rng(0).lognormal(size=(len(jobs.nodes), USAGE_COLUMNS))
    return jobs


def _train(
    jobs: Graphs, classes: ResourceClasses, settings: Settings, passes: float
) -> tuple[Predictor, float]:
    """Timed from the first step's end to the last's, which leaves out making the network."""
    marks: list[tuple[float, float]] = []
    training = Training(jobs, np.ones(len(jobs.nodes)), classes, settings)
    predictor = training.run(
        int(passes * len(jobs.nodes)), lambda done: marks.append((done, time.process_time()))
    )
    done, seconds = np.subtract(marks[-1], marks[0])
    return predictor, float(done * passes * len(jobs) / max(seconds, 1e-9))


def _forward_passes(published: Predictor, batches: list[Graphs]) -> Callable[[], object]:
    """The reference has it easy: single precision, and its tensors are made beforehand."""
    encoding, cpu = published.encoding, torch.device("cpu")
    weights = {name: torch.tensor(array) for name, array in published.weights.items()}
    network = DagTransformer(replace(encoding.settings, dropout=0), weights, TORCH)
    inputs = []
    for jobs in batches:
        batch = on_device(encoding.batch(jobs, encoding.features(jobs), np.empty(0)), cpu)
        outcomes = on_device(encoding.outcomes(jobs, precedent_keys(jobs)), cpu)
        inputs.append((batch, Predecessors.of(TORCH, outcomes, outcomes.known)))
    return torch.inference_mode()(lambda: [network.answer(batch, before, None) for batch, before in inputs])


def _whole_estimate(predictor: Predictor) -> dict:
    plans = [
        as_plan(job) for job in simulate(3000, seed=1, shape="alibaba", min_tasks=10) if len(job.tasks) == 15
    ]
    model = UsageModel({scope_of(plans[0]): Learned(predictor.encoding.classes, predictor, np.zeros(1, int))})
    queries = [Query(plan) for plan in plans]
    estimates = [Estimate(tasks=[TaskEstimate(task.id) for task in plan.tasks]) for plan in plans]
    pairs = list(zip(queries, estimates, strict=True))
    alone = _seconds(lambda: [estimate_usage([query], [estimate], model) for query, estimate in pairs])
    together = _seconds(lambda: estimate_usage(queries, estimates, model))
    return {
        "name": "Task usage of an unseen 15-task plan",
        "ms_alone": 1000 * alone / len(plans),
        "ms_in_a_batch": 1000 * together / len(plans),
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
