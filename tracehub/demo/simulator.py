"""Synthetic traces of recurring workflow families. The same arguments always give the same traces."""

import argparse
import sys
from collections.abc import Iterator
from typing import Literal

import msgspec

from tracehub.demo.batch_jobs import batch_jobs, batch_task_rows
from tracehub.demo.pipelines import pipeline_runs
from tracehub.workflow.types import Workflow


def simulate(
    count: int, seed: int = 0, *, shape: Literal["pipelines", "alibaba"] = "pipelines", min_tasks: int = 1
) -> Iterator[Workflow]:
    """Finished runs, oldest first, with real task names. Run ids differ from seed to seed.

    Every seed draws on the same five pipelines. The Alibaba shape makes new families for each seed, with at
    least `min_tasks` tasks each.
    """
    return pipeline_runs(count, seed) if shape == "pipelines" else batch_jobs(count, seed, min_tasks)


def main() -> None:
    parser = argparse.ArgumentParser(description="Write synthetic traces to standard output.")
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shape", choices=["pipelines", "alibaba"], default="pipelines")
    parser.add_argument("--min-tasks", type=int, default=1, help="the smallest job of the Alibaba shape")
    parser.add_argument("--batch-task", action="store_true", help="the Alibaba shape, as batch_task.csv")
    options = parser.parse_args()
    if options.batch_task:
        options.shape = "alibaba"
    for workflow in simulate(options.count, options.seed, shape=options.shape, min_tasks=options.min_tasks):
        if options.batch_task:
            sys.stdout.writelines(batch_task_rows(workflow))
        else:
            sys.stdout.buffer.write(msgspec.json.encode(workflow) + b"\n")


if __name__ == "__main__":
    main()
