"""SIGKILLs a hub's parts under load, embedded and then on PostgreSQL with Redis, and counts what was lost."""

import argparse
import json
import shutil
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
    for mode in ("embedded", "production"):
        if kills := getattr(options, mode):
            folder = tempfile.mkdtemp(prefix="tracehub-faults-")
            print(f"The hub and its log are in {folder}, and stay there if anything fails.", file=sys.stderr)
            outcome = run_with_kills(
                folder, production=mode == "production", kills=kills, seed=options.seed, claim_seconds=6
            )
            print(json.dumps({"mode": mode} | asdict(outcome), indent=2), flush=True)
            if any(outcome.faults.values()):
                sys.exit(1)
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
