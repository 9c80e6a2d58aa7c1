"""Records the traces that `make demo` loads:  python -m examples.record"""

import tempfile
from pathlib import Path

import msgspec

from examples.running import run_snakemake, run_spark, write_texts
from tracehub.demo.run import RECORDED
from tracehub.formats import read_paths
from tracehub.workflow.types import Workflow

MEGABYTES = (6, 12, 18, 24, 36)


def record(engine: str, megabytes: int) -> Workflow:
    with tempfile.TemporaryDirectory() as scratch:
        records = workdir = Path(scratch)
        # Three texts, of a sixth, a third and a half of the input.
        input_bytes = write_texts(workdir / "data", [megabytes * 10**6 * part // 6 for part in (1, 2, 3)])
        if engine == "snakemake":
            run_snakemake(workdir)
        else:
            records = run_spark(workdir)
        (trace,) = (found for found in read_paths([records]) if isinstance(found, Workflow))
    trace.metadata |= {"workflow": f"word-pairs-{engine}", "input_bytes": input_bytes}
    return trace


if __name__ == "__main__":
    for engine in ("snakemake", "spark"):
        traces = [record(engine, megabytes) for megabytes in MEGABYTES]
        (RECORDED / f"{engine}.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(traces))
        print(engine, *(f"{trace.runtime_s:.1f} s" for trace in traces), sep="  ")
