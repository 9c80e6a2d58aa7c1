"""`tracehub convert` beside a plain parse of the same file, each as a process of its own.

The references only parse, with the standard library or PyYAML: they build no workflow, check nothing and print nothing.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from random import Random

import yaml

from tests.argo.runs import etl_run
from tests.real_data import DATA

SPARK_LOG_BYTES = 10**9
ARGO_PODS = 10_000

_TRACEHUB = str(Path(sys.executable).with_name("tracehub"))
_PLAIN_CSV = "import csv, gzip, sys; list(csv.reader(gzip.open(sys.argv[1], 'rt')))"
_PLAIN_YAML = "import sys, yaml; yaml.load(open(sys.argv[1]), yaml.CSafeLoader)"
_PLAIN_JSON = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6)
"""


def run() -> list[dict]:
    results = []
    published = {
        "Nextflow, mag: 7,616 tasks (target: under 1 s)": ("sizing/mag/1", "trace.csv.gz"),
        "Alibaba batch_task: 23,533 jobs": ("alibaba-week/history", "batch_task.csv.gz"),
    }
    for name, (folder, table) in published.items():
        if (DATA / folder).exists():
            results.append(compare(name, DATA / folder, _PLAIN_CSV, DATA / folder / table, repeats=5))
        else:
            print(f"Skipped {name}: no {DATA / folder}; set TRACEHUB_TEST_DATA", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "eventlog"
        write_spark_log(log, SPARK_LOG_BYTES)
        name = "Spark, synthetic log of 1 GB (target: under 300 MB)"
        results.append(compare(name, log, _PLAIN_JSON, log, repeats=1))
        results.append(compare_argo(Path(scratch)))
    return results


def compare_argo(folder: Path) -> dict:
    path = folder / "workflow.yaml"
    path.write_text(yaml.dump(etl_run(parts=ARGO_PODS, size=None).document, Dumper=yaml.CSafeDumper))
    return compare(
        f"Argo, synthetic YAML of {ARGO_PODS:,} pods, beside PyYAML", path, _PLAIN_YAML, path, repeats=3
    )


def write_spark_log(path: Path, size: int) -> None:
    """A chain of stages of 500 tasks. A task's events are as short as Spark 1's, so there are many of them."""
    random = Random(0)
    counters = [{"ID": number, "Name": "internal.metrics.resultSize", "Value": 1836} for number in range(8)]
    clock = 1_700_000_000_000
    with path.open("w") as log:

        def write(event: str, fields: dict) -> None:
            log.write(json.dumps({"Event": f"SparkListener{event}"} | fields, separators=(",", ":")) + "\n")

        write("ApplicationStart", {"App ID": "synthetic", "Timestamp": clock})
        number = 0
        while log.tell() < size:
            stage = {"Stage ID": number, "Number of Tasks": 500, "Parent IDs": [number - 1] if number else []}
            write("StageSubmitted", {"Stage Info": stage | {"Submission Time": clock}})
            for index in range(500):
                info = {"Index": index, "Launch Time": clock + index, "Accumulables": counters}
                task = {"Stage ID": number, "Task Info": info}
                metrics = {
                    "Executor Run Time": random.randint(500, 900),
                    "Executor CPU Time": random.randint(10**8, 5 * 10**8),
                    "Input Metrics": {"Bytes Read": random.randint(1, 10**8)},
                }
                write("TaskStart", task)
                write("TaskEnd", task | {"Task End Reason": {"Reason": "Success"}, "Task Metrics": metrics})
            clock += 1000
            write("StageCompleted", {"Stage Info": stage | {"Completion Time": clock}})
            number += 1
        write("ApplicationEnd", {"Timestamp": clock})


def compare(
    name: str, path: Path, script: str, plain_path: Path, repeats: int, command: Sequence[str] = ("convert",)
) -> dict:
    commands = [_TRACEHUB, *command, str(path)], [sys.executable, "-c", script, str(plain_path)]
    rounds = [[_measure(command) for command in commands] for _ in range(repeats)]
    ours, plain = (min(measurements) for measurements in zip(*rounds, strict=True))
    return {
        "name": name,
        **dict(zip(("seconds", "cpu_seconds", "peak_mb"), ours, strict=True)),
        **dict(zip(("reference_seconds", "reference_cpu_seconds", "reference_peak_mb"), plain, strict=True)),
        "cpu_ratio": round(ours[1] / plain[1], 2),
    }


def _measure(command: list[str]) -> list[float]:
    printed = subprocess.check_output([sys.executable, "-c", _MEASURE, *command], text=True)
    return [round(float(figure), 2) for figure in printed.split()]


if __name__ == "__main__":
    for result in run():
        print(json.dumps(result))
