"""Coverage-guided fuzzing of one reader: `pip install atheris`, then `python -m tests.formats.fuzz READER FOLDER`.

FOLDER keeps the corpus, and a file for each distinct finding. Further arguments go to libFuzzer.
"""

import json
import sys
import time
import traceback
from pathlib import Path

import atheris
import msgspec

with atheris.instrument_imports(include=["tracehub.formats"]):
    from tests.formats import (
        engine_files,
        inputs,
        test_nextflow_dags,
        test_snakemake_plans,
        test_snakemake_workdirs,
    )
    from tracehub.formats import native, registry
    from tracehub.workflow.checks import check
    from tracehub.workflow.pseudonyms import Pseudonymizer

    registry._discovered()

NEXT_FILE = b"\n~~~~\n"
_ROWS = [
    engine_files.nextflow_row(1, "RNA:PREP:TRIM (a)", memory="2 GB"),
    engine_files.nextflow_row(2, "REPORT"),
]
_TRACE = engine_files.nextflow_trace(_ROWS)
_RECORD = engine_files.snakemake_record("a.bam", "align", ["in/a.fq"], 0, 10)

# A seed is a folder. Mutations change its files' contents, and the names stay.
SEEDS = {
    **{name: [{"w/input": sample}] for name, sample in inputs.SAMPLES.items()},
    "alibaba": [{"w/batch_task.csv": inputs.BATCH_TASK, "w/batch_instance.csv": inputs.BATCH_INSTANCE}],
    "nextflow": [
        {"w/trace.txt": _TRACE, "w/dag.html": dag, "w/report.html": engine_files.nextflow_report(_ROWS)}
        for dag in (test_nextflow_dags.DOT, test_nextflow_dags.CYTOSCAPE, test_nextflow_dags.MERMAID)
    ],
    "snakemake": [
        {
            test_snakemake_workdirs.FIRST: test_snakemake_workdirs.whole_run(),
            "w/bench/a.tsv": engine_files.snakemake_benchmark(10, 100, 5),
            **_RECORD,
        },
        *({"": plan} for plan in (test_snakemake_plans.DOT, test_snakemake_plans.DRY_RUN)),
        {"": json.dumps({"nodes": test_snakemake_plans.NODES, "links": [{"u": 1, "v": 0}]})},
    ],
}


def fuzz(reader, folder, options):
    names = list(SEEDS[reader][0])
    pseudonymizer = Pseudonymizer(bytes(32))

    def attempt(data):
        started = time.process_time()
        results = inputs.read_files(dict(zip(names, data.split(NEXT_FILE), strict=False)))
        for workflow in results.workflows:
            check(native.decode(msgspec.json.encode(pseudonymizer.anonymize(workflow, keep_names=True))))
        msgspec.json.encode(results.items)
        for fault in results.faults:
            assert "not laid out" not in fault.cause, fault.cause
        assert time.process_time() - started < 2, "slow"

    def record_findings(data):
        try:
            attempt(data)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = str(error) if isinstance(error, AssertionError) else f"{type(error).__name__} {frame.name}"
            (folder / f"finding {kind[-60:]}").write_bytes(data)

    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[reader]):
        (corpus / f"seed-{number}").write_bytes(NEXT_FILE.join(map(inputs.as_bytes, seed.values())))
    atheris.Setup(
        [sys.argv[0], str(corpus), "-max_total_time=600", f"-artifact_prefix={folder}/", *options],
        record_findings,
    )
    atheris.Fuzz()


if __name__ == "__main__":
    fuzz(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
