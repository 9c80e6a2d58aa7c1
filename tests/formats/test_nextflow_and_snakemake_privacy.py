"""Private text may enter no part of a workflow, even before it is anonymized, and no message."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats import engine_files as made
from tests.real_data import real_data
from tracehub.workflow.pseudonyms import Pseudonymizer

MARK = "zq9private"
PRIVATE_FIELDS = ("tag", "native_id", "hostname", "workdir", "script", "env", "container", "queue", "module")
ROWS = [
    made.nextflow_row(number, f"{process} ({MARK},{MARK} (x))") | dict.fromkeys(PRIVATE_FIELDS, f"/{MARK}")
    for number, process in enumerate("AB", 1)
]
EXTENDED = {
    "rule_name": "align",
    "wildcards": {"sample": MARK},
    "params": {MARK: MARK},
    "resources": {"tmpdir": MARK},
    "input_size_mb": {f"in/{MARK}": 1},
}
FILES = {
    f"{MARK}/trace.csv": made.nextflow_trace(ROWS, ","),
    f"{MARK}/report.html": made.nextflow_report(ROWS).replace("tiny_euler", MARK),
    f"{MARK}/dag.dot": made.nextflow_dot("A", "B").replace("map", MARK),
    "w/.snakemake/log/2023-11-14T230000.1.snakemake.log": made.snakemake_log(
        {"align": 1, "merge": 1},
        made.snakemake_job(
            1,
            "align",
            0,
            9,
            output=MARK,
            benchmark=MARK,
            wildcards=f"sample={MARK}",
            resources=f"tmpdir={MARK}",
        ),
        f"bwa {MARK}\n{made.snakemake_time(9)}Job 0: {MARK}\n{made.snakemake_time(9)}Finished job 0.\n",
        opening=f"host: {MARK}\n  User: {MARK}\nProvided cores: 1\n",
    ),
    f"w/{MARK}": made.snakemake_benchmark(9, 1, 1, **EXTENDED),
    f"plan/{MARK}": f'digraph snakemake_dag {{\n0[label = "align\\nsample: {MARK}"];\n}}',
} | made.snakemake_record(MARK, "align", [f"in/{MARK}"], 0, 9, shellcmd=MARK, code=MARK, params=[MARK])


def everything_kept(read):
    return msgspec.json.encode([read.workflows, [(p.cause, p.place) for p in read.problems]]).decode()


@pytest.mark.parametrize("files", [FILES, *({name: text} for name, text in FILES.items())])
def test_no_marker_survives_reading(files):
    read = made.read_files(files)
    assert read.workflows
    assert MARK not in everything_kept(read)


@settings(max_examples=300)
@given(name=st.sampled_from(list(FILES)), data=st.data())
def test_a_damaged_file_gives_a_clear_message_that_quotes_nothing(name, data):
    text = FILES[name]
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.sampled_from(["", "\n", "\t", ",", '"', "-1", "9" * 400, "1e999", "[", "\\", "٣"]))
    damaged = text[:start] + patch + text[start + data.draw(st.sampled_from([0, 1, 7, 10_000])) :]
    read = made.read_files(FILES | {name: damaged})
    assert not any(MARK in p.cause + p.place or "not laid out" in p.cause for p in read.problems)


def test_published_runs_keep_no_sample_path_user_or_host():
    read = made.read_folder(real_data("nextflow"), real_data("snakemake"))
    private = (
        "jdoe",
        "sampleID",
        "_REP1",
        "SPT5",
        "hu-worker",
        "node10",
        "Petes",
        "/work",
        "quay.io",
        ".bam",
    )
    assert not [word for word in private if word in everything_kept(read)]
    anonymized = [Pseudonymizer(bytes(32)).anonymize(workflow) for workflow in read.workflows]
    assert not [
        word for word in (b"NFCORE", b"FASTQC", b"bwa_map") if word in msgspec.json.encode(anonymized)
    ]
