"""Logs and measurements that say less than usual, or seem to say what they do not."""

import pytest

from tests.formats.engine_files import (
    read_files,
    snakemake_benchmark,
    snakemake_job,
    snakemake_log,
    snakemake_record,
    snakemake_time,
)
from tracehub.workflow.types import Requested
from tracehub.workflow.units import GIB, MIB

FIRST, SECOND = (f"w/.snakemake/log/2023-11-14T23{minute}00.000001.snakemake.log" for minute in ("00", "30"))
BENCHMARK = {"w/a.tsv": snakemake_benchmark(599, 700, 500)}
EFFICIENCY = """\
,JobID,JobName,RuleName,Elapsed,TotalCPU,NNodes,NCPUS,MaxRSS,ReqMem,RequestedMem_MB,MainJobID
2,41.0,python3.11,rule_sort_wildcards_a,00:10:00,00:20:00,1,4,2G,,8192.0,41
5,42.0,solver,rule_solve,00:10:00,01:10:00,1,8,1G,,16384.0,42
"""


def one_job(start, end, **options):
    return snakemake_log(
        {"align": 1}, snakemake_job(0, "align", start, end, output="a", benchmark="a.tsv"), **options
    )


def finished(number, rule, second):
    return f"{snakemake_time(second)}Finished jobid: {number} (Rule: {rule})\n"


@pytest.mark.parametrize("command", ["--touch", "-Ft", "--executor touch", "--immediate-submit", None])
def test_a_run_that_only_touched_its_files_is_none_and_leaves_the_benchmark_to_the_real_one(command):
    stated = f"  Command: snakemake {command} -c1\n" if command else ""
    read = read_files({FIRST: one_job(0, 600), SECOND: stated + one_job(1800, 1801)} | BENCHMARK)
    assert (read.workflow.runtime_s, read.tasks["align"].measured.memory_peak) == (600, [700 * MIB])
    assert "--touch" in read.said("skipped")


def test_a_short_run_before_a_long_one_is_a_run_and_a_touchs_metadata_is_none():
    runs = read_files({FIRST: one_job(0, 1), SECOND: one_job(1800, 2400)} | BENCHMARK).workflows
    assert [run.runtime_s for run in runs] == [1, 600]
    touched = {FIRST: "  Command: snakemake --touch\n" + one_job(0, 1)} | snakemake_record(
        "a", "align", [], 0, 1
    )
    assert not read_files(touched).workflows


@pytest.mark.parametrize(("steps", "status"), [("1 of 1", "succeeded"), ("1 of 2", "failed")])
def test_an_old_version_shuts_down_with_the_same_words_however_it_ended(steps, status):
    ending = f"{steps} steps (0%) done\nShutting down, this might take some time.\nComplete log: x\n"
    assert read_files({FIRST: one_job(0, 9, ending=ending)}).workflow.status == status


def test_the_usage_of_a_containers_launcher_is_unknown():
    read = read_files({FIRST: one_job(0, 600), "w/a.tsv": snakemake_benchmark(599, 18, 0.04)})
    measured = read.tasks["align"].measured
    assert (measured.runtime_s, measured.memory_peak, measured.cpu_mean_cores) == ([599], None, None)
    assert "launcher" in read.said("note")


def test_a_log_that_hides_its_rules_takes_extended_benchmarks_and_metadata():
    log = snakemake_log({"align": 1, "merge": 1}, finished(1, "align", 600), finished(0, "merge", 700))
    files = {FIRST: log, "w/a.tsv": snakemake_benchmark(599, 700, 500, jobid=1, rule_name="align", threads=4)}
    stale = {"w/b.tsv": snakemake_benchmark(5, 100, 5, jobid=8, rule_name="align")}
    read = read_files(stale | files)
    assert (read.tasks["align"].measured.memory_peak, read.tasks["align"].requested) == (
        [700 * MIB],
        Requested(4),
    )
    assert (read.workflow.status, read.workflow.runtime_s, read.workflow.edges_known) == (
        "succeeded",
        699,
        False,
    )
    records = snakemake_record("a", "align", [], 0.5, 599.5) | snakemake_record(
        "b", "merge", ["a"], 600.5, 700.25
    )
    assert read_files(files | records).parents == {"align": [], "merge": ["align"]}
    assert read_files({FIRST: log}).workflow.runtime_s is None


def test_a_log_that_hides_its_progress_has_succeeded_once_its_target_ran():
    jobs = snakemake_job(1, "align", 0, output="a", benchmark="a.tsv") + snakemake_job(
        0, "all", 600, input="a"
    )
    read = read_files({FIRST: f"Select jobs to execute...\n{jobs}Complete log(s): x\n"} | BENCHMARK)
    assert (read.workflow.full_runtime_s, read.tasks["align"].measured.runtime_s) == (600, [599])


def test_a_rule_may_be_named_total():
    table = "Job stats:\njob  count\n---  ---\ntotal  3\nall  1\ntotal  4\n\nThis was a dry-run (flag -n).\n"
    assert {task.id: task.instances for task in read_files({"plan": table}).workflow.tasks} == {
        "total": 3,
        "all": 1,
    }


@pytest.mark.parametrize(("seconds", "peak"), [("90.5", "2,048"), ("90,5", "2.048"), ("90,5", "2048,00")])
def test_a_benchmarks_peak_keeps_its_thousands_after_a_spreadsheet(seconds, peak):
    table = f"s\th:m:s\tmax_rss\tcpu_time\trule_name\n{seconds}\t0:01:30\t{peak}\t80\tsort\n"
    measured = read_files({"sort.tsv": table}).tasks["sort"].measured
    assert (measured.runtime_s, measured.memory_peak) == ([90.5], [2 * GIB])


def test_an_efficiency_report_alone_is_a_run_in_which_an_mpi_job_has_no_peak():
    tasks = read_files({"report.csv": EFFICIENCY}).tasks
    measured = tasks["sort"].measured
    assert tasks["sort"].requested == Requested(4, 8 * GIB)
    assert (measured.runtime_s, measured.cpu_mean_cores, measured.memory_peak) == ([600], [2], [2 * GIB])
    assert (measured.outcome, tasks["solve"].measured.memory_peak) == (None, None)


def test_an_efficiency_report_measures_the_jobs_of_its_log():
    job = snakemake_job(0, "sort", 0, output="a", threads=4).replace("localrule", "rule")
    submitted = "Job 0 has been submitted with SLURM jobid 41 (log: x).\n"
    log = snakemake_log(
        {"sort": 1}, job, submitted, finished(0, "sort", 900), opening="Provided remote nodes: 1\n"
    )
    measured = read_files({FIRST: log, "w/efficiency_report.csv": EFFICIENCY}).tasks["sort"].measured
    assert (measured.runtime_s, measured.memory_peak) == ([600], [2 * GIB])
