"""SIGKILLs a hub's parts under load, embedded and then on PostgreSQL with Redis, and counts what was lost."""

import argparse
import json
import sys
import tempfile
from dataclasses import asdict

from tests.faults.harness import run_with_kills


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--embedded", type=int, default=20, metavar="KILLS")
    parser.add_argument("--production", type=int, default=80, metavar="KILLS")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    faults = 0
    for mode in ("embedded", "production"):
        if kills := getattr(options, mode):
            with tempfile.TemporaryDirectory() as folder:
                outcome = run_with_kills(
                    folder, production=mode == "production", kills=kills, seed=options.seed, claim_seconds=6
                )
            print(json.dumps({"mode": mode} | asdict(outcome), indent=2), flush=True)
            faults += sum(outcome.faults.values())
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
