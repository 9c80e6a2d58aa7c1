"""Fills a running hub with example traces, trains it, and asks about a next run."""

import sys
from pathlib import Path
from random import Random

from tracehub.client import Client, ClientError
from tracehub.client.commands.estimating import print_estimate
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
    run = pipeline_run("rna-quantification", samples=[3 * GB] * 8, machines=4, random=Random(0))
    run.run_id = "tomorrow"
    print("\nThe next run of the synthetic pipeline rna-quantification: 8 samples of 3 GB, on 4 machines.\n")
    print_estimate(client.estimate(run))
    print(f"In the simulator, this run takes {format_duration(run.runtime_s)}. The hub saw only its plan.")


def main() -> None:
    try:
        with Client() as client:
            load_examples(client)
            show_estimate(client)
    except ClientError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
