"""Fills a running hub with example traces, trains it, and asks about a next run, as its owner and as a newcomer."""

import os
import sys
from pathlib import Path
from random import Random
from statistics import quantiles

from msgspec.structs import replace

from tracehub.client import Client, ClientError
from tracehub.client.commands.estimate_tables import print_estimate
from tracehub.client.commands.hub import refresh
from tracehub.client.commands.uploading import describe_upload
from tracehub.demo.pipelines import GB, pipeline_run
from tracehub.demo.simulator import simulate
from tracehub.workflow.types import Metadata, Workflow
from tracehub.workflow.units import format_duration

SYNTHETIC_RUNS = 400
RECORDED = Path(__file__).parent / "recorded"
_SAMPLE_BYTES, _MACHINES = 3 * GB, 4


def load_examples(client: Client) -> None:
    recorded = sorted(RECORDED.glob("*.json*"))
    print(f"Uploading {SYNTHETIC_RUNS} synthetic runs of five pipelines, and the recorded example runs.")
    summary = client.upload(
        [*simulate(SYNTHETIC_RUNS), *recorded], tool_names=True, task_names=True, wait=True
    )
    if summary.status == "failed":
        raise ClientError(f"the upload failed: {summary.error}")
    print(describe_upload(summary))
    if summary.accepted or not any(client.models()):
        print("Training the models.", flush=True)
        refresh(wait=True, as_json=False)


def show_estimate(client: Client) -> None:
    runs = _simulated("rna-quantification", samples=8)
    print("\nThe next run of the synthetic pipeline rna-quantification: 8 samples of 3 GB, on 4 machines.\n")
    plan = replace(runs[0], run_id="tomorrow")
    print_estimate(plan, client.estimate(plan))
    print(f"The hub saw only the plan. {_truth(runs)}")


def show_first_estimate(newcomer: Client) -> None:
    """By another account, which has uploaded nothing."""
    name, samples = "variant-calling", 10
    metadata: Metadata = {"input_bytes": samples * _SAMPLE_BYTES, "machine_count": _MACHINES}
    options = " ".join(f"--meta {key}={value}" for key, value in metadata.items())
    print(f"\nA second account has never run the synthetic pipeline {name}, and has no file of it. It asks:")
    print(f"tracehub estimate --workflow {name} --samples {samples} {options}\n")
    estimate = newcomer.estimate_workflow(name, samples=samples, metadata=metadata)
    print_estimate(estimate.plan, estimate, title=f"Its first run of {name}")
    print(f"The first account's shared runs gave the plan too. {_truth(_simulated(name, samples))}")


def _simulated(name: str, samples: int) -> list[Workflow]:
    random = Random(0)
    return [
        pipeline_run(name, samples=[_SAMPLE_BYTES] * samples, machines=_MACHINES, random=random)
        for _ in range(200)
    ]


def _truth(runs: list[Workflow]) -> str:
    low, median, high = map(format_duration, quantiles([run.runtime_s or 0 for run in runs], n=10)[::4])
    return f"In the simulator, such a run takes {median} (p10 {low}, p90 {high})."


def main() -> None:
    try:
        with Client() as client:
            load_examples(client)
            show_estimate(client)
        if token := os.environ.get("TRACEHUB_NEWCOMER_TOKEN"):
            with Client(token=token) as newcomer:
                show_first_estimate(newcomer)
    except ClientError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
