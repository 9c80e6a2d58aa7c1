import json
import re

import pytest

from tests.formats.engine_files import (
    read_files,
    read_folder,
    snakemake_benchmark,
    snakemake_job,
    snakemake_log,
    snakemake_record,
    snakemake_time,
)
from tests.real_data import real_data
from tracehub.workflow.types import Requested

MIB = 2**20
FIRST, SECOND = (f"w/.snakemake/log/2023-11-14T23{minute}00.123456.snakemake.log" for minute in ("00", "10"))
COUNTS = {"align": 2, "merge": 1}
PARENTS = {"align": [], "merge": ["align"]}


def align(number, sample, start, end=None, mem_mb=500):
    return snakemake_job(
        number,
        "align",
        start,
        end,
        input=f"in/{sample}.fq",
        output=f"{sample}.bam",
        benchmark=f"bench/{sample}.tsv",
        wildcards=f"sample={sample}",
        threads=4,
        resources=f"tmpdir=/tmp, mem_mb={mem_mb}, mem_mib=477, disk_mb=<TBD>, runtime=30",
    )


def merge(start, end=None):
    return snakemake_job(0, "merge", start, end, input="a.bam, b.bam", output="all.bam")


def whole_run(start=0):
    jobs = (
        align(1, "a", start, start + 10),
        align(2, "b", start + 10, start + 30),
        merge(start + 30, start + 35),
    )
    return snakemake_log(COUNTS, *jobs)


def error(number, second, before="", message="None"):
    return f"{before}\n{snakemake_time(second)}Error in rule align:\n    message: {message}\n    jobid: {number}\n"


RECORDS = (
    snakemake_record("a.bam", "align", ["in/a.fq"], 0.25, 10.5)
    | snakemake_record("b.bam", "align", ["in/b.fq"], 10.5, 30.25)
    | snakemake_record("all.bam", "merge", ["a.bam", "b.bam"], 30.5, 35.75, job_hash=7)
    | snakemake_record("all.bai", "merge", ["a.bam", "b.bam"], 30.5, 35.75, job_hash=7)
)
BENCHMARKS = {
    "w/bench/a.tsv": snakemake_benchmark(9.5, 100.5, 19),
    "w/bench/b.tsv": snakemake_benchmark(20, "-", 0),
}
EXTENDED = {
    "jobid": 0,
    "rule_name": "align",
    "wildcards": {"sample": "b"},
    "threads": 4,
    "resources": {"tmpdir": "/it's, here", "mem_mb": 500},
    "input_size_mb": {"in/b.fq": 1.5, "ref.fa": 2},
}


def test_a_log_gives_rules_edges_requests_and_times_and_says_what_is_missing():
    read = read_files({FIRST: whole_run()})
    run, task = read.workflow, read.tasks["align"]
    assert (run.run_id, run.status, run.runtime_s) == ("2023-11-14T230000.123456", "succeeded", 35)
    assert (read.parents, run.edges_known, run.resumed, run.sampled_peaks) == (PARENTS, True, False, False)
    assert (task.instances, task.requested) == (2, Requested(4, 500_000_000, 1800))
    assert (task.measured.runtime_s, task.measured.memory_peak) == ([10, 20], None)
    assert "`benchmark:`" in read.said("note")


def test_metadata_gives_the_log_its_time_zone_and_fractions_of_a_second():
    read = read_files({FIRST: whole_run()} | RECORDS)
    assert (read.workflow.started_at, read.workflow.runtime_s) == (1_699_999_200.25, 35.5)
    assert read.tasks["align"].measured.runtime_s == [10.25, 19.75]


def test_a_job_without_a_record_does_not_start_before_its_inputs_exist():
    records = snakemake_record("b.bam", "align", ["in/b.fq"], 10.5, 30.25)
    assert read_files({FIRST: whole_run()} | records).tasks["merge"].start_offset_s == 30.25


def test_metadata_alone_is_a_run_with_one_job_for_several_outputs():
    read = read_files(RECORDS)
    assert (read.parents, read.tasks["merge"].instances, read.workflow.runtime_s) == (PARENTS, 1, 35.5)


def test_metadata_from_several_days_has_no_runtime():
    read = read_files(RECORDS | snakemake_record("b.bam", "align", ["in/b.fq"], 90_000, 90_010))
    assert (read.workflow.runtime_s, read.tasks["align"].runtime_s, read.workflow.resumed) == (
        None,
        None,
        True,
    )


def test_benchmarks_belong_to_the_last_run_that_wrote_them():
    first, second = read_files({FIRST: whole_run(), SECOND: whole_run(600)} | BENCHMARKS).workflows
    assert (first.sampled_peaks, first.tasks[0].measured.memory_peak) == (False, None)
    measured = second.tasks[0].measured
    assert (second.sampled_peaks, measured.runtime_s) == (True, [9.5, 20])
    assert (measured.memory_peak, measured.cpu_mean_cores) == ([100.5 * MIB, None], [2, None])


def test_files_chosen_without_their_folders_give_the_same_run():
    files = {FIRST: whole_run()} | RECORDS | BENCHMARKS
    flat = {name.rpartition("/")[2]: text for name, text in files.items()}
    assert read_files(flat, in_folder=False).workflow == read_files(files).workflow


def test_two_working_directories_keep_their_own_benchmarks():
    other = {FIRST.replace("w/", "v/"): whole_run(), "v/bench/a.tsv": snakemake_benchmark(3, 7, 3)}
    runs = read_files({FIRST: whole_run()} | BENCHMARKS | other).workflows
    assert [run.tasks[0].measured.memory_peak[0] for run in runs] == [100.5 * MIB, 7 * MIB]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\t", ";").replace(".", ","),
        lambda text: "\ufeffAlign\r\n\r\n" + text.upper().replace("\t", ",").replace("\n", "\r\n\r\n"),
        lambda text: "".join("\t".join(reversed(line.split("\t"))) + "\n" for line in text.splitlines()),
        lambda text: "".join(line.rpartition("\t")[0] + "\n" for line in text.splitlines()),
    ],
    ids=["decimal comma", "spreadsheet", "reordered", "without cpu_time, as in old versions"],
)
def test_a_resaved_benchmark_gives_the_same_run(resave):
    resaved = {name: resave(text) for name, text in BENCHMARKS.items()}
    log = {FIRST: whole_run()}
    assert read_files(log | resaved).workflow == read_files(log | BENCHMARKS).workflow


@pytest.mark.parametrize(
    "text",
    [
        snakemake_benchmark(20, 64, 10, **EXTENDED),
        json.dumps({"s": 20, "h:m:s": "0:00:20", "max_rss": 64, "mean_load": 50, "cpu_time": 10} | EXTENDED),
    ],
)
def test_an_extended_benchmark_finds_its_job_by_wildcards_or_stands_alone(text):
    task = read_files({FIRST: whole_run(), "w/moved/x": text}).tasks["align"]
    assert (task.input_bytes, task.measured.memory_peak) == ([None, 3.5 * MIB], [None, 64 * MIB])
    alone = read_files({"x": text})
    assert (alone.tasks["align"].requested, alone.workflow.edges_known) == (Requested(4, 500_000_000), False)


def test_a_plain_benchmark_alone_is_skipped_as_its_name_may_be_a_sample():
    read = read_files(BENCHMARKS)
    assert not read.workflows
    assert "does not name its rule" in read.said("skipped")


@pytest.mark.parametrize(
    ("failure", "outcome"),
    [
        (error(1, 4, before="Command 'bwa' died with <Signals.SIGKILL: 9>."), "out_of_memory"),
        (error(1, 4, message="SLURM-job '9' failed, SLURM status is: 'TIMEOUT'."), "timeout"),
        (error(1, 4, before="Command 'bwa' returned non-zero exit status 1."), "failed"),
    ],
)
def test_a_retry_is_an_attempt_of_its_job(failure, outcome):
    log = snakemake_log({"align": 1}, align(1, "a", 0), failure, align(1, "a", 5, 15, mem_mb=1000))
    read = read_files({FIRST: log} | BENCHMARKS)
    task = read.tasks["align"]
    assert (read.workflow.status, task.instances, task.requested.memory) == ("succeeded", 1, 500_000_000)
    assert (task.measured.outcome, task.measured.runtime_s) == ([outcome, "succeeded"], [4, 9.5])
    assert task.measured.memory_granted == [500_000_000, 1_000_000_000]


def test_the_status_follows_how_the_log_ends():
    begun = align(1, "a", 0, 10), align(2, "b", 10)
    failed = snakemake_log(COUNTS, *begun, error(2, 12), "Exiting because a job execution failed.\n")
    cut = snakemake_log(COUNTS, *begun, ending="")
    assert read_files({FIRST: failed}).workflow.status == "failed"
    assert read_files({FIRST: cut, SECOND: whole_run(600)}).workflows[0].status == "failed"
    running = read_files({FIRST: cut}).workflow
    assert running.status == "running"
    assert [(task.instances, task.has_outcome) for task in running.tasks] == [(2, False), (1, False)]
    # So it stands when an `onsuccess` handler runs.
    unclosed = whole_run().replace("Complete log: somewhere", "3 of 3 steps (100%) done")
    assert read_files({FIRST: unclosed}).workflow.status == "succeeded"


def test_a_run_that_reused_files_teaches_no_runtime():
    gap = snakemake_log({"align": 1, "merge": 1}, align(2, "b", 600, 610), merge(610, 615))
    last_only = snakemake_log({"merge": 1}, merge(610, 615))
    assert read_files({SECOND: gap}).workflow.full_runtime_s is None
    runs = read_files({FIRST: whole_run(), SECOND: last_only}).workflows
    assert [run.full_runtime_s for run in runs] == [35, None]


def test_time_in_a_cluster_queue_is_no_runtime():
    queued = align(1, "a", 0) + "Job 1 has been submitted with SLURM jobid 9 (log: x).\n"
    log = snakemake_log({"align": 1}, queued, snakemake_time(900), "Finished jobid: 1 (Rule: align)\n")
    assert read_files({FIRST: log}).tasks["align"].measured.runtime_s is None


@pytest.mark.parametrize("opening", ["Provided cluster nodes: 9\n", "Provided remote nodes: 9\n"])
def test_on_a_cluster_only_local_rules_are_timed_whatever_the_executor_prints(opening):
    remote = align(1, "a", 0, 600).replace("localrule", "rule")
    tasks = read_files({FIRST: snakemake_log(COUNTS, remote, merge(600, 605), opening=opening)}).tasks
    assert (tasks["align"].measured.runtime_s, tasks["merge"].measured.runtime_s) == (None, [5])


@pytest.mark.parametrize(("last", "status"), [("", "failed"), (merge(10, 15), "succeeded")])
def test_a_run_that_closed_short_of_its_count_succeeded_only_if_it_reached_its_target(last, status):
    log = snakemake_log(COUNTS, align(1, "a", 0, 10), last, "2 of 3 steps (67%) done\n")
    assert read_files({FIRST: log}).workflow.status == status


def test_a_job_that_a_message_hides_is_found_in_the_metadata():
    hidden = f"{snakemake_time(30)}Job 0: Merging liver\n{snakemake_time(35)}Finished job 0.\n"
    log = snakemake_log(COUNTS, align(1, "a", 0, 10), align(2, "b", 10, 30), hidden)
    assert read_files({FIRST: log} | RECORDS).parents == PARENTS
    alone = read_files({FIRST: log})
    assert (list(alone.tasks), alone.workflow.edges_known) == (["align", "merge"], False)


def test_rules_that_feed_each_other_or_read_from_a_folder_form_a_dag():
    steps = [("split", "in", "d (pipe)"), ("polish", "d/1", "p"), ("split", "p", "e"), ("report", "e", "out")]
    jobs = [snakemake_job(n, rule, n, n + 1, input=i, output=o) for n, (rule, i, o) in enumerate(steps)]
    log = snakemake_log({"split": 2, "polish": 1, "report": 1}, *jobs)
    assert read_files({FIRST: log}).parents == {"split": [], "polish": ["split"], "report": ["split"]}


def test_a_damaged_record_or_benchmark_does_not_lose_the_run():
    damaged = {"w/.snakemake/metadata/YQ==": '{"rule": "sec', "w/bench/a.tsv": "s\tmax_rss\nsecret\t1\n"}
    read = read_files({FIRST: whole_run()} | damaged)
    assert read.parents == PARENTS
    assert len(read.said("unreadable").splitlines()) == 2
    assert "sec" not in read.said("unreadable")


def test_the_published_tutorial_agrees_with_its_logs():
    folder = real_data("snakemake/tutorial")
    read = read_folder(folder)
    logs = [path.read_text() for path in sorted(folder.glob(".snakemake/log/*"))]
    logs = [log for log in logs if "Nothing to be done" not in log]
    assert "up to date" in read.said("skipped")
    for log, run in zip(logs, read.workflows, strict=True):
        assert sum(task.instances for task in run.tasks) == log.count("Finished job")
        assert all(task.instances == log.count(f"rule {task.id}:") for task in run.tasks)
    assert [run.resumed for run in read.workflows] == [False, True, False, False, False]
    assert {task.id: task.parents for task in read.workflows[-1].tasks} == {
        "bwa_map": [],
        "samtools_sort": ["bwa_map"],
        "samtools_index": ["samtools_sort"],
        "bcftools_call": ["samtools_index", "samtools_sort"],
        "plot_quals": ["bcftools_call"],
        "all": ["plot_quals"],
    }


def test_published_benchmarks_agree_with_their_rows():
    for path in real_data("snakemake/benchmarks").iterdir():
        rows = [line.split("\t") for line in path.read_text().splitlines()[1:]]
        files = {FIRST: snakemake_log({"align": 1}, align(0, "a", 0, 9)), "w/bench/a.tsv": path.read_text()}
        measured = read_files(files).tasks["align"].measured
        assert measured.runtime_s == [float(row[0]) for row in rows]
        assert measured.memory_peak == [None if row[2] == "-" else round(float(row[2]) * MIB) for row in rows]
        loads = [float(row[8]) / 100 for row in rows]
        assert (measured.cpu_mean_cores or [0] * len(rows)) == pytest.approx(loads, rel=0.01)


def test_an_old_log_without_times_still_has_its_edges():
    target = snakemake_job(3, "all", 35, 35, input="all.bam")
    text = snakemake_log(
        COUNTS | {"all": 1}, align(1, "a", 0, 10), align(2, "b", 10, 30), merge(30, 35), target
    )
    read = read_files({FIRST: re.sub(r"\[Tue.*\n", "", text)})
    assert (read.parents, read.workflow.edges_known) == (PARENTS | {"all": ["merge"]}, True)


def test_memory_by_the_core_overrules_the_default_beside_it():
    run = read_files({FIRST: whole_run().replace("mem_mib=477", "mem_mb_per_cpu=2000")}).workflow
    assert (run.tasks[0].requested.memory, run.metadata["memory_per_core"]) == (8e9, True)


def one_job(resources, opening):
    job = snakemake_job(0, "align", 0, 9, output="a", threads=2, resources=resources)
    return read_files({FIRST: snakemake_log({"align": 1}, job.replace("localrule", "rule"), opening=opening)})


def test_on_a_cluster_cpus_per_task_overrules_the_threads():
    resources = "cpus_per_task=6, mem_mb_per_cpu=1000"
    remote, local = (one_job(resources, f"Provided {what}: 4\n") for what in ("remote nodes", "cores"))
    assert remote.tasks["align"].requested == Requested(6, 6e9)
    assert local.tasks["align"].requested.cpu_cores == 2
    assert remote.workflow.metadata["cpus_per_task"] is local.workflow.metadata["cpus_per_task"] is True


@pytest.mark.parametrize(
    ("resources", "gpus"),
    [
        ("gpu=2, gpu_model=a100", 2),
        ("nvidia_gpu=1", 1),
        ("gres=gpu:a100:4", 4),
        ("gres=gpu:a100", 1),
        ("gres=gpu:2080ti:2", 2),
        ("slurm_extra='--qos=x --gres=gpu:3'", 3),
        ("slurm_extra='--gpus=v100:2'", 2),
        ("gpu=0, slurm_partition=gpu", None),
    ],
)
def test_gpus_are_read_however_a_rule_asks_for_them(resources, gpus):
    assert one_job(resources, "Provided remote nodes: 1\n").tasks["align"].requested.gpus == gpus


@pytest.mark.parametrize(
    ("opening", "version"),
    [
        ("  Snakemake version: 10.1.0\nProvided cores: 1\nExecute 1 jobs...\n", 10),
        ("Provided cores: 1\nSelect jobs to execute...\nExecute 1 jobs...\n", 8),
        ("Provided cores: 1\nSelect jobs to execute...\n", 7),
        ("Provided cluster nodes: 9\n", 7),
        ("Provided cores: 1\n", None),
    ],
)
def test_the_version_is_stated_or_shows_in_the_logs_wording(opening, version):
    assert one_job("", opening).workflow.metadata.get("snakemake_version") == version
