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
from benchmarks.accuracy.published_transformer import PUBLISHED_SIZE, PublishedClassifier, PublishedConfig
from encoders.dag_transformer.classes import UNKNOWN, ResourceClasses, class_points
from encoders.dag_transformer.masking import mask_before, task_order
from encoders.data import Graphs
from tests.real_data import DATA
from tracehub import formats
from tracehub.estimates.learned.usage_columns import CPU_FLOOR, MEMORY_FLOORS, as_graphs
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.types import Workflow

_ASKED_TASKS = (3, 5, 7)


def read_jobs(paths: Sequence[Path], tasks: int) -> Graphs:
    """The jobs of this many tasks, all of them measured."""
    jobs = (job for job in formats.read_paths(paths) if isinstance(job, Workflow) and len(job.tasks) == tasks)
    return as_graphs(Graph(job) for job in jobs if all(task.measured for task in job.tasks))


def experiment(jobs: Graphs, config: PublishedConfig, epochs: int) -> Iterator[Figure]:
    order = np.random.default_rng(0).permutation(len(jobs))
    # The middle fifth is the paper's validation set. Nothing is tuned here, so it stays unused.
    train, test = jobs.take(order[: len(jobs) * 3 // 5]), jobs.take(order[len(jobs) * 4 // 5 :])
    floors = np.array([CPU_FLOOR, MEMORY_FLOORS["machine_percent"]])
    classes = ResourceClasses.fit(class_points(train.nodes), np.ones(len(train.nodes)), floors)
    protocol = (
        f"DAG-Transformer, experiment 1: accuracy % ({len(train):,} jobs to train, {len(test):,} to test)"
    )
    for latest_only, with_dag in product((False, True), (True, False)):
        variant = replace(config, latest_only=latest_only, with_dag=with_dag)
        classifier = PublishedClassifier(train, classes, variant).fit(epochs)
        method = (
            f"{'The latest task' if latest_only else 'All earlier tasks'}, {'with' if with_dag else 'no'} DAG"
        )
        for number in (number for number in _ASKED_TASKS if number <= jobs.sizes[0]):
            tasks = np.flatnonzero(task_order(test) == number - 1)
            labels = classes.nearest(class_points(test.nodes[tasks]))
            chosen = classifier.probabilities(mask_before(test, tasks)[0]).argmax(-1)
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
    show(experiment(jobs, PUBLISHED_SIZE if options.published_size else PublishedConfig(), options.epochs))


if __name__ == "__main__":
    main()
