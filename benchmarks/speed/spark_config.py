"""The Spark example on real executors: oversized, and with the config that TraceHub writes from its first log."""

import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from examples.running import HERE, is_installed, run_spark, write_texts
from tests.asking import answer, own
from tests.formats.engine_files import read_folder
from tracehub import exports
from tracehub.workflow import pressure
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import GIB

OVERSIZED, MASTER = HERE / "spark" / "oversized.conf", "local-cluster[3,1,4096]"
TEXT_BYTES, PAIRS = [6 * 10**6] * 3, 3


def run() -> list[dict]:
    if not (is_installed("spark-submit") and is_installed("java")):
        return []
    with tempfile.TemporaryDirectory() as scratch:
        workdir = Path(scratch)
        write_texts(workdir / "data", TEXT_BYTES)

        def trace(*properties: Path) -> Workflow:
            return read_folder(run_spark(workdir, OVERSIZED, *properties, master=MASTER)).workflow

        first = trace()
        written = workdir / "written.conf"
        written.write_text(exports.render("spark", first, answer(first, own(first, by_name=False))).text)
        before, after = [], []
        # Side by side, so that other load on the machine falls on both alike.
        with ThreadPoolExecutor() as pool:
            for _ in range(PAIRS):
                oversized, sized = pool.submit(trace), pool.submit(trace, written)
                before.append(oversized.result())
                after.append(sized.result())
    return [_figures("oversized", before), _figures("with the written config", after)]


def _figures(name: str, runs: list[Workflow]) -> dict:
    held = [(run.executors.held_s or 0) * (run.executors.total_memory or 0) for run in runs if run.executors]
    return {
        "name": f"Spark example, {name}",
        "heap_gib": [run.executors.memory and run.executors.memory / GIB for run in runs if run.executors],
        "seconds": [run.runtime_s for run in runs],
        "gib_hours": round(median(held) / GIB / 3600, 3),
        "spilled_bytes": sum(pressure.spilled_bytes(task) for run in runs for task in run.tasks),
        "gc_share": round(median(pressure.gc_share(run.tasks) or 0 for run in runs), 3),
    }


if __name__ == "__main__":
    for result in run():
        print(json.dumps(result))
