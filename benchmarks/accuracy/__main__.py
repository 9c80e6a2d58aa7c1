"""`make benchmark-accuracy`: every protocol, on one hub that holds all four histories."""

import argparse
import importlib
import sys

from benchmarks.accuracy.figures import show
from benchmarks.accuracy.hub import Hub, read
from tests.real_data import DATA

# Each is a module with `run(hub) -> list[Figure]`. The last two withdraw traces.
PROTOCOLS = (
    "runtime",
    "enrichment",
    "deadline",
    "next_task",
    "sizing",
    "structure",
    "schedule",
    "watching",
    "growth",
    "newcomer",
)
_ASK_THE_HISTORIES = {"runtime", "enrichment", "next_task", "sizing"}
HISTORIES = {
    "contributor": [
        "alibaba-week/history",
        "alibaba-hour/history.jsonl.gz",
        "spark-metadata/history.jsonl.gz",
    ],
    "wfformat": ["wfformat"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("protocols", nargs="*", metavar="|".join(PROTOCOLS))
    chosen = parser.parse_args().protocols or PROTOCOLS
    if not DATA.is_dir():
        print(f"Skipped: no published traces at {DATA}. Set TRACEHUB_TEST_DATA.")
        return
    hub = Hub()
    if set(chosen) & _ASK_THE_HISTORIES:
        for user, paths in HISTORIES.items():
            hub.upload(read(*paths), user=user)
        print(hub.refresh().message, file=sys.stderr)
    for name in chosen:
        show(importlib.import_module(f"benchmarks.accuracy.{name}").run(hub))


main()
