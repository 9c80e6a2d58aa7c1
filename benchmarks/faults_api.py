"""Runs Schemathesis, as staff, against a hub of its own that has traces and a snapshot."""

import argparse
import sys
import tempfile

from tests.faults.generated_requests import try_the_api
from tests.operation.keep_release import fill
from tests.running_hub import RunningHub


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults_api", description=__doc__)
    parser.add_argument("--examples", type=int, default=25, help="for each operation")
    parser.add_argument("--phases", default="coverage,fuzzing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, RunningHub(folder) as hub:
        done = try_the_api(hub.url, fill(hub)["account"]["token"], folder, **vars(options))
        crashes = [line for line in hub.log.read_text().splitlines() if '"frames"' in line]
    print(done.stdout, done.stderr, *crashes, f"{len(crashes)} exceptions in the hub's log", sep="\n")
    sys.exit(bool(done.returncode or crashes))


if __name__ == "__main__":
    main()
