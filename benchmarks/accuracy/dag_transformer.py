"""Experiment 1 of Yu et al. (2022): with and without the DAG, from all earlier tasks or only the latest.

python -m benchmarks.accuracy.dag_transformer [PATH...] [--published-size]

A PATH is anything that the readers take, such as a folder with the full Alibaba trace's batch_task.csv and
batch_instance.csv. The default is alibaba-hour. Jobs of one size are split 6:2:2 at random, as in the paper.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.accuracy.figures import Figure, show
from encoders.data import Graphs, GraphsBuilder
from encoders.usage.classes import UNKNOWN, ResourceClasses
from encoders.usage.columns import COLUMNS, USAGE
from encoders.usage.settings import PUBLISHED_FORM, PUBLISHED_SIZE, Settings
from encoders.usage.structure import turns
from encoders.usage.training import Training
from encoders.usage.validation import Exam
from tests.real_data import DATA
from tracehub import formats
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.usage.rows import MEMORY_FLOORS, task_rows
from tracehub.workflow.types import Workflow

_ASKED_TASKS = (3, 5, 7)


def read_jobs(paths: Sequence[Path], tasks: int) -> Graphs:
    """The jobs of this many tasks, all of them measured."""
    builder = GraphsBuilder(COLUMNS)
    for job in formats.read_paths(paths):
        if isinstance(job, Workflow) and len(job.tasks) == tasks and all(task.measured for task in job.tasks):
            graph = Graph(job)
            builder.add(task_rows(graph), graph.dag.parents)
    return builder.build()


def experiment(jobs: Graphs, settings: Settings) -> Iterator[Figure]:
    order = np.random.default_rng(0).permutation(len(jobs))
    # The middle fifth is the paper's validation set. Nothing is tuned here, so it stays unused.
    train, test = jobs.take(order[: len(jobs) * 3 // 5]), jobs.take(order[len(jobs) * 4 // 5 :])
    classes = ResourceClasses.fit(train.nodes[:, USAGE], MEMORY_FLOORS["machine_percent"])
    protocol = (
        f"DAG-Transformer, experiment 1: accuracy % ({len(train):,} jobs to train, {len(test):,} to test)"
    )
    for latest_only, with_dag in product((False, True), (True, False)):
        variant = replace(settings, latest_only=latest_only, dag_mask=with_dag, depth_positions=with_dag)
        training = Training(train, np.ones(len(train.nodes)), classes, variant)
        predictor = training.run(settings.epochs * len(train.nodes), lambda done: None)
        method = (
            f"{'The latest task' if latest_only else 'All earlier tasks'}, {'with' if with_dag else 'no'} DAG"
        )
        for number in (number for number in _ASKED_TASKS if number <= jobs.sizes[0]):
            exam = Exam.about(test, np.flatnonzero(turns(test) == number - 1), latest_only)
            labels, chosen = classes.labels(exam.usage), exam.put_to(predictor).probabilities.argmax(-1)
            accuracies = np.mean(chosen == labels, 0, where=labels != UNKNOWN)
            for resource, accuracy in zip(("CPU", "Memory"), accuracies, strict=True):
                yield Figure(protocol, method, f"{resource}, task {number}", 100 * accuracy)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="*", type=Path, default=[DATA / "alibaba-hour"], metavar="PATH")
    parser.add_argument(
        "--tasks", type=int, default=7, help="the size of the jobs (default: 7, as in the paper)"
    )
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--published-size", action="store_true", help="width 512 and 6 layers, not 64 and 3")
    options = parser.parse_args()
    jobs = read_jobs(options.paths, options.tasks)
    if len(jobs) < 5:
        parser.error(f"found {len(jobs)} jobs of {options.tasks} measured tasks: too few to split")
    settings = PUBLISHED_SIZE if options.published_size else PUBLISHED_FORM
    show(experiment(jobs, replace(settings, epochs=options.epochs)))


if __name__ == "__main__":
    main()
