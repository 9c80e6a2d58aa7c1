import os

import pytest
from msgspec.structs import replace

from tests.formats.engine_files import (
    START_MS,
    nextflow_report,
    nextflow_row,
    nextflow_trace,
    read_files,
    read_folder,
    snakemake_benchmark,
    snakemake_job,
    snakemake_log,
    snakemake_record,
)
from tracehub.client.reading import Reading
from tracehub.workflow.outcomes import merge
from tracehub.workflow.pseudonyms import Pseudonymizer

LOG = "w/.snakemake/log/2023-11-14T230000.000001.snakemake.log"


def rows(*steps):
    """Each step is a list of (name, bytes read), which start together once the step before has ended."""
    named = [(stage, name, read) for stage, step in enumerate(steps) for name, read in step]
    return [
        nextflow_row(number, name, submit=START_MS + 10_000 * stage, rchar=read)
        for number, (stage, name, read) in enumerate(named, 1)
    ]


def each(process, read, samples="abc"):
    return [(f"{process} ({sample})", read) for sample in samples]


def size(rows):
    return read_files({"trace.txt": nextflow_trace(rows)}).workflow.metadata


PIPELINE = rows(
    [("UNZIP (genome.fa)", 9000), ("UNZIP (genes.gtf)", 7000)],
    [("INDEX (genome)", 50_000), *each("TRIM", 3000), *each("CHECK", 100), *each("PEEK", 1)],
    each("ALIGN", 70),
    [("SUMMARY", 5)],
)


def test_a_nextflow_run_is_as_large_as_one_pass_over_its_samples():
    assert size(PIPELINE) == {"input_bytes": 300, "samples": 3}
    assert read_files({"report.html": nextflow_report(PIPELINE)}).workflow.metadata == size(PIPELINE)


def test_a_first_step_that_only_some_samples_take_is_not_the_input():
    run = rows(each("JOIN", 100, "ab"), each("CHECK", 100), each("ALIGN", 900))
    assert size(run) == {"input_bytes": 300, "samples": 3}


def test_a_run_of_one_sample_counts_neither_its_reference_nor_its_pieces():
    steps = [each("INDEX", 9000, ["ref"]), each("CHECK", 100, "a"), each("ALIGN", 900, "a")]
    run = rows(*steps, each("CALL", 5, ["a.1", "a.2"]), each("MERGE", 9, "a"))
    assert size(run) == {"input_bytes": 100, "samples": 1}


def test_a_resumed_run_has_the_size_of_the_whole():
    run = rows(each("CHECK", 100), each("ALIGN", 70))
    run[0]["status"] = run[1]["status"] = "CACHED"
    assert size(run) == {"input_bytes": 300, "samples": 3}


def test_a_trace_that_lacks_a_sample_has_no_size():
    run = rows(each("CHECK", 100), each("ALIGN", 900))
    assert size([run[0], run[1], run[3], run[4]]) == {}


def test_each_attempt_has_its_start_and_what_it_read_unless_it_is_cached():
    run = rows(each("CHECK", 100, "a"), each("CHECK", "2 KB", "b"), each("CHECK", 7, "c"))
    run[0]["status"] = "CACHED"
    measured = read_files({"trace.txt": nextflow_trace(run)}).tasks["CHECK"].measured
    assert (measured.start_offset_s, measured.read_bytes) == ([None, 1, 11], [100, 2048, 7])


def test_what_the_user_says_overrides_the_derived_size(tmp_path):
    (tmp_path / "trace.txt").write_text(nextflow_trace(PIPELINE))
    workflow = Reading(tmp_path, metadata={"input_bytes": 5}).only_workflow()
    assert workflow.metadata == {"input_bytes": 5, "samples": 3}


@pytest.mark.parametrize(
    ("profiles", "is_test"),
    [
        ("test,docker", True),
        ("docker,test_nanopore", True),
        ("test_full,docker", False),
        ("test_full_germline", False),
        ("latest,testing", False),
    ],
)
def test_a_report_says_whether_the_run_was_a_test(profiles, is_test):
    for line in (
        f"<dt>Workflow profile</dt>\n<dd>{profiles}</dd>",
        f'<pre class="nfcommand"><code>nextflow run x -profile {profiles} --outdir test</code></pre>',
    ):
        files = {"trace.txt": nextflow_trace(PIPELINE), "report.html": nextflow_report(PIPELINE) + line}
        assert read_files(files).workflow.test_profile is is_test


def test_a_run_with_no_id_keeps_its_key_and_gains_the_new_columns():
    unhashed = [{key: value for key, value in row.items() if key != "hash"} for row in PIPELINE]
    pseudonymizer = Pseudonymizer(bytes(32))
    sent = pseudonymizer.anonymize(read_files({"trace.txt": nextflow_trace(unhashed)}).workflow)
    older = [
        replace(t, measured=replace(t.measured, start_offset_s=None, read_bytes=None)) for t in sent.tasks
    ]
    stored = replace(sent, metadata={}, derived_keys=[], tasks=older)
    assert pseudonymizer.run_key(stored) == pseudonymizer.run_key(sent)
    assert merge(stored, sent) == sent


def jobs(*, index=True, dry=False):
    def job(number, rule, start, **fields):
        return snakemake_job(number, rule, start, None if dry else start + 1, **fields)

    aligning = [
        job(number, "align", 2, input=f"{s}.fq, index", output=f"{s}.bam", benchmark=f"{s}.tsv")
        for number, s in ((1, "a"), (3, "b"))
    ]
    first = [job(2, "index", 0, input="genome.fa", output="index")] if index else []
    counts = {"align": 2, "all": 1} | ({"index": 1} if index else {})
    frame = {"opening": "", "ending": "This was a dry-run (flag -n).\n"} if dry else {}
    return snakemake_log(counts, *first, *aligning, job(0, "all", 4, input="a.bam, b.bam"), **frame)


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


DATA = {"w/a.fq": "a" * 100, "w/b.fq": "b" * 200, "w/genome.fa": "g" * 5000, "w/index": "i" * 7}


def test_a_snakemake_run_is_as_large_as_its_samples_files(tmp_path):
    save(tmp_path, DATA | {LOG: jobs()})
    read = read_folder(tmp_path / "w")
    assert read.workflow.metadata.items() >= {"input_bytes": 300, "samples": 2, "cluster_cores": 8}.items()
    assert read.tasks["align"].input_bytes == [107, 207]
    assert read.tasks["align"].measured.start_offset_s == [2, 2]


def test_an_input_that_changed_after_the_run_gives_it_no_size(tmp_path):
    save(tmp_path, DATA | {LOG: jobs()})
    os.utime(tmp_path / "w/a.fq", (0, (tmp_path / LOG).stat().st_mtime + 5))
    read = read_folder(tmp_path / "w")
    assert "input_bytes" not in read.workflow.metadata
    assert read.tasks["align"].input_bytes == [None, 207]


def test_files_that_were_sent_name_nothing_on_the_machine_that_reads_them(tmp_path, monkeypatch):
    save(tmp_path, DATA)
    monkeypatch.chdir(tmp_path / "w")
    assert "input_bytes" not in read_files({"plan.txt": jobs(dry=True)}).workflow.metadata


def test_extended_benchmarks_give_the_size_where_the_files_are_not_at_hand():
    benchmarks = {
        f"w/{s}.tsv": snakemake_benchmark(
            1, 5, 1, rule_name="align", input_size_mb={f"{s}.fq": 2, "index": 9}
        )
        for s in "ab"
    }
    assert read_files({LOG: jobs()} | benchmarks).workflow.metadata["input_bytes"] == 4 * 2**20


def test_a_dry_run_has_the_size_of_todays_files_though_its_reference_is_up_to_date(tmp_path, monkeypatch):
    record = snakemake_record("index", "index", ["genome.fa"], 0, 1)
    save(tmp_path, {"plan.txt": jobs(index=False, dry=True)} | DATA | record)
    monkeypatch.chdir(tmp_path / "w")
    read = read_folder(tmp_path / "plan.txt")
    assert (read.workflow.metadata["input_bytes"], read.tasks["align"].input_bytes) == (300, [107, 207])


def test_a_run_that_builds_on_earlier_results_has_no_size(tmp_path):
    sorting = [snakemake_job(n, "sort", 0, 1, input=f"{n}.bam", output=f"{n}.sorted") for n in (0, 5)]
    records = snakemake_record("0.bam", "align", [], -9, -8) | snakemake_record("5.bam", "align", [], -9, -8)
    for known in ({}, records):
        save(tmp_path, {"w/0.bam": "x", "w/5.bam": "x"} | known | {LOG: snakemake_log({"sort": 2}, *sorting)})
        assert not read_folder(tmp_path / "w").workflow.metadata.keys() & {"input_bytes", "samples"}


def test_the_cores_of_a_machine_that_only_submits_are_not_the_clusters():
    log = jobs().replace("Provided cores: 8", "Provided remote nodes: 50\nProvided cores: 8")
    assert "cluster_cores" not in read_files({LOG: log.replace("localrule", "rule")}).workflow.metadata
