"""What is stored depends neither on which parts of a run's files came, nor on their order."""

import time
from functools import reduce
from itertools import combinations

import pytest
from msgspec.structs import replace

from tests.formats import parts
from tests.formats.engine_files import nextflow_dot, nextflow_row, nextflow_trace, read_files
from tests.frontend.reading import Visitor, change
from tests.real_data import real_data
from tracehub.traces.models import Trace
from tracehub.workflow.identity import is_same_run
from tracehub.workflow.outcomes import merge


def runs_in(each_part):
    read = (read_files(part).workflows for part in each_part)
    return [workflow for found in read for workflow in found if workflow.status != "planned"]


def comparable(workflow):
    return replace(workflow, tasks=sorted(workflow.tasks, key=lambda task: task.id))


@pytest.mark.parametrize(("files", "each_part"), parts.RUNS.values(), ids=parts.RUNS)
def test_a_part_changes_nothing_of_the_whole_before_or_after_it(files, each_part):
    whole, partial = read_files(files).workflow, runs_in(each_part)
    assert len(partial) > 1
    for part in partial:
        assert is_same_run(part, whole)
        assert merge(part, whole) == merge(whole, part) == whole
    assert reduce(merge, [*partial, whole]) == whole


@pytest.mark.parametrize(("files", "each_part"), parts.RUNS.values(), ids=parts.RUNS)
def test_two_parts_give_the_same_in_either_order(files, each_part):
    for one, other in combinations(runs_in(each_part), 2):
        if is_same_run(one, other):
            assert comparable(merge(one, other)) == comparable(merge(other, one))


def test_a_report_and_a_trace_with_its_dag_add_up_to_their_folder():
    files, _ = parts.RUNS["nextflow"]
    report, rest = runs_in([{"report.html": files["report.html"]}, files | {"report.html": ""}])
    assert merge(rest, report) == read_files(files).workflow


def test_a_trace_teaches_its_runtime_once_it_is_whole():
    files, _ = parts.RUNS["nextflow"]
    *partial, whole = runs_in(parts.cuts("trace.txt", files["trace.txt"]))
    assert whole.full_runtime_s == 88
    # Where every task that began has ended, and no sample lags, a small pipeline's trace looks whole.
    assert [part.full_runtime_s for part in partial] == [None, None, None, 50, None, 82]


def test_a_large_pipeline_is_not_whole_before_its_samples_are_gathered():
    steps = [f"STEP{number}" for number in range(9)]
    names = [f"{step} ({sample})" for step in steps for sample in "ab"]
    rows = [nextflow_row(number, name) for number, name in enumerate([*names, "SUMMARY"], 1)]
    for beside in ({}, {"dag.dot": nextflow_dot(*steps, "SUMMARY")}):
        cut, whole = (read_files({"t": nextflow_trace(part)} | beside).workflow for part in (rows[:-1], rows))
        assert (cut.full_runtime_s, whole.full_runtime_s) == (None, 185)


def test_every_cut_of_a_published_trace_leaves_its_folders_run_as_it_is():
    files = {path.name: path.read_text() for path in real_data("nextflow/chipseq-dot").iterdir()}
    whole, each_cut = read_files(files).workflow, parts.cuts("t", files["execution_trace.txt"])
    assert read_files(each_cut[106]).workflow.full_runtime_s is None
    for part in runs_in(each_cut[:10] + each_cut[10::12]):
        assert is_same_run(part, whole)
        assert merge(part, whole) == merge(whole, part) == whole


def test_what_release_0_2_0_stored_of_a_cut_trace_gives_way_to_the_whole():
    files, _ = parts.RUNS["nextflow"]
    whole, (cut,) = read_files(files).workflow, runs_in([parts.cuts("t", files["trace.txt"])[4]])
    tasks = [replace(task, measured=replace(task.measured, start_offset_s=None)) for task in cut.tasks]
    assert merge(replace(cut, status_inferred=False, tasks=tasks), whole) == whole


def test_a_job_stored_under_a_made_up_name_takes_its_rules():
    header, row = "JobID|State|Elapsed|JobName", "5|COMPLETED|00:01:00|0b7e1c52-0000-4222-8333-944455556666"
    bare, named = runs_in([{"j": f"{header}\n{row}\n"}, {"j": f"{header}|Comment\n{row}|rule_sort\n"}])
    assert (
        merge(bare, named) == merge(named, bare) == merge(replace(bare, positional_ids=False), named) == named
    )


def test_a_resumed_run_and_the_same_workflow_an_hour_later_are_other_runs():
    first, resumed = [nextflow_row(1, "A")], [nextflow_row(1, "A", status="CACHED"), nextflow_row(2, "B")]
    assert not is_same_run(*runs_in({"t": nextflow_trace(rows)} for rows in (first, resumed)))
    log = parts.RUNS["snakemake"][0][parts.LOG]
    hourly = [{parts.LOG: log}, {parts.LOG.replace("T23", "T22"): log.replace(" 23:", " 22:")}]
    assert not is_same_run(*runs_in(hourly))


def under_two_ids():
    nextflow, snakemake = parts.RUNS["nextflow"][0], parts.RUNS["snakemake"][0]
    records = {name: text for name, text in snakemake.items() if "/metadata/" in name}
    resumed = nextflow_trace([nextflow_row(1, "A", status="CACHED"), nextflow_row(2, "B")])
    return [
        (parts.cuts("trace.txt", nextflow["trace.txt"])[1], nextflow),
        parts.cuts("trace.txt", resumed)[1:],
        (records, {parts.LOG: snakemake[parts.LOG]}),
    ]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("pair", under_two_ids(), ids=["nextflow", "resumed", "snakemake"])
def test_the_hub_stores_one_run_though_its_parts_name_it_differently(owner, pair, order):
    part, whole = runs_in(pair)
    assert part.run_id != whole.run_id
    for workflow in (part, whole)[::order]:
        owner.upload(workflow)
    trace = Trace.objects.get()
    assert (trace.status, trace.runtime_s) == ("succeeded", whole.runtime_s)
    assert [owner.upload(workflow)["duplicates"] for workflow in (whole, part)] == [1, 1]


@pytest.mark.parametrize("pair", under_two_ids(), ids=["nextflow", "resumed", "snakemake"])
def test_parts_that_come_together_are_one_run_and_stay_gone_once_it_is_withdrawn(owner, pair):
    owner.upload(*runs_in(pair))
    change(Visitor(owner), "withdraw", trace=[Trace.objects.get().pk])
    for workflow in runs_in(pair):
        owner.upload(workflow)
    assert not Trace.objects.exists()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("pair", under_two_ids(), ids=["nextflow", "resumed", "snakemake"])
def test_a_withdrawn_run_stays_gone_under_an_id_that_the_hub_never_saw(owner, pair, order):
    first, second = runs_in(pair)[::order]
    owner.upload(first, options="visibility=private")
    change(Visitor(owner), "withdraw", trace=[Trace.objects.get().pk])
    assert owner.upload(second)["left_out"] == 1
    assert not Trace.objects.exists()
    owner.upload(second, options="restore=true")
    owner.upload(first)
    assert Trace.objects.get().visibility == "private"


def test_a_withdrawal_keeps_out_no_later_run(owner):
    (cached, resumed), (records, log) = map(runs_in, under_two_ids()[1:])
    owner.upload(cached, records)
    change(Visitor(owner), "withdraw", trace=list(Trace.objects.values_list("pk", flat=True)))
    later = [
        replace(resumed, started_at=time.time() + 86_400),
        replace(records, run_id="an hour later", started_at=records.start_time + 3600),
        replace(log, run_id="a week later", started_at=log.start_time + 7 * 86_400),
    ]
    assert owner.upload(*later)["accepted"] == 3


def chain(steps, day=0, **fields):
    """The trace of a run with one task at a time, each cut of which looks whole."""
    rows = [nextflow_row(number, name, **fields) for number, name in enumerate(steps, 1)]
    return nextflow_trace(
        [
            row | {"hash": f"{day:02}/{row['task_id']:06}", "submit": row["submit"] + day * 86_400_000}
            for row in rows
        ]
    )


def test_a_trace_that_stops_before_an_earlier_runs_last_process_teaches_no_runtime(owner, outsider):
    def runtime(person, steps, day):
        upload = person.upload(*runs_in([{"t": chain(steps, day)}]))
        noted = any("took no runtime" in problem["cause"] for problem in upload["problems"])
        seconds = Trace.objects.get(pk=upload["trace_ids"][0]).runtime_s
        assert noted == (seconds is None)
        return seconds

    steps = ["FETCH", "TRIM", "ALIGN", "SUMMARY"]
    whole = runtime(owner, steps, 1)
    assert runtime(owner, steps[:2], 2) is None
    assert runtime(owner, steps, 2) == whole
    visitor = Visitor(owner)
    assert (
        visitor.client.get(visitor.preview({"t": chain(steps[:2], 9)})).context["rows"][0].run.runtime_s
        is None
    )
    assert runtime(outsider, steps[:2], 2)
    assert runtime(owner, ["FETCH", "ALIGN", "SUMMARY"], 3)
    # The pipeline has lost its last process.
    assert [bool(runtime(owner, steps[:3], day)) for day in (4, 5)] == [False, True]


@pytest.mark.parametrize("together", [False, True])
def test_a_first_trace_that_looked_whole_loses_its_runtime_once_a_longer_run_comes(owner, together):
    steps = ["FETCH", "TRIM", "ALIGN", "SUMMARY"]
    cut, whole, rest = runs_in({"t": chain(*each)} for each in ((steps[:2], 1), (steps, 2), (steps, 1)))
    for batch in [[cut, whole]] if together else [[cut], [whole]]:
        owner.upload(*batch)
    assert dict(Trace.objects.values_list("task_count", "runtime_s")) == {2: None, 4: whole.runtime_s}
    owner.upload(rest)
    assert list(Trace.objects.values_list("runtime_s", flat=True)) == [whole.runtime_s] * 2


def test_a_trace_beside_a_longer_run_that_has_ended_teaches_no_runtime():
    steps = ["FETCH", "TRIM", "SUMMARY"]
    earlier = {"trace-20240101-100000.txt": chain(steps), "dag-20240101-100000.dot": nextflow_dot(*steps)}
    for count in (2, 3):
        _, later = read_files(earlier | {"trace-20240102-100000.txt": chain(steps[:count], 1)}).workflows
        assert bool(later.full_runtime_s) == (count == 3)


def test_an_nf_core_pipeline_is_not_whole_before_multiqc():
    steps = [f"NFCORE_DEMO:{name}" for name in (*"ABCDEFGH", "MULTIQC")]
    cut, whole = runs_in({"t": chain(part)} for part in (steps[:-1], steps))
    assert (cut.full_runtime_s, bool(whole.full_runtime_s)) == (None, True)
