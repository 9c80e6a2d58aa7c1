"""Fills a running hub with example traces, trains it, and asks about a next run."""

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
from tracehub.workflow.units import format_duration

SYNTHETIC_RUNS = 400
RECORDED = Path(__file__).parent / "recorded"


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
    random = Random(0)
    runs = [
        pipeline_run("rna-quantification", samples=[3 * GB] * 8, machines=4, random=random)
        for _ in range(200)
    ]
    print("\nThe next run of the synthetic pipeline rna-quantification: 8 samples of 3 GB, on 4 machines.\n")
    plan = replace(runs[0], run_id="tomorrow")
    print_estimate(plan, client.estimate(plan))
    low, median, high = map(format_duration, quantiles([run.runtime_s or 0 for run in runs], n=10)[::4])
    print(f"The hub saw only the plan. In the simulator, such a run takes {median} (p10 {low}, p90 {high}).")


def main() -> None:
    try:
        with Client() as client:
            load_examples(client)
            show_estimate(client)
    except ClientError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
