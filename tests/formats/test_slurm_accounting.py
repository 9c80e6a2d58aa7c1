import csv
import json

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from tests.formats.inputs import SACCT, Results, read_content
from tests.real_data import real_data
from tracehub.formats import read_paths, tables
from tracehub.formats.attempts import Attempt, build_task
from tracehub.formats.slurm import jobs, values
from tracehub.workflow.types import Requested
from tracehub.workflow.units import GIB, MIB


def read(header, *rows):
    return read_content("\n".join([header, *rows]) + "\n")


def fixed_width(table, width):
    """As sacct prints without --parsable: cut with a `+`, and mostly aligned to the right."""
    header, *rows = [line.split("|") for line in table.splitlines()]
    cut = [[cell if len(cell) <= width else cell[: width - 1] + "+" for cell in row] for row in rows]
    lines = [[name[:width] for name in header], ["-" * width] * len(header), *cut]
    return "".join(" ".join(cell.rjust(width) for cell in line) + " \n" for line in lines)


def test_a_job_is_one_task_with_the_peak_of_its_largest_step():
    workflow = read_content(SACCT).only
    (task,) = workflow.tasks
    assert (workflow.status, workflow.runtime_s, workflow.sampled_peaks) == ("succeeded", 3600, True)
    assert (task.id, task.requested) == ("align", Requested(4, 16 * GIB, 86_400))
    assert (task.measured.memory_peak, task.measured.cpu_mean_cores) == ([1.5 * GIB], [3])


@pytest.mark.parametrize(
    "saved",
    [
        fixed_width(SACCT, 19),
        SACCT.replace("\n", "|\n"),
        "$ sacct -P\n\n" + SACCT.replace("|", ";").replace("1.50G", "1,50G") + ";;;\n",
        SACCT.replace("|", ",").replace("2024-05-13T", "5/13/2024 "),
        SACCT.replace("|", "\t").replace("2024-05-13T", "13.05.2024 ").replace("JobID", "JOBID"),
        SACCT + SACCT,
        SACCT.replace("COMPLETED|", "COMPLETED\u00a0|").replace("||", "|\x1c|").replace("\n7", "\n\t7"),
        SACCT.replace(".", ",").replace(",batch", ".batch").replace(",extern", ".extern"),
        SACCT.replace("JobID", "Job Id").replace("MaxRSS", "max_rss"),
    ],
    ids=[
        "fixed width",
        "closing bar",
        "title",
        "US dates",
        "German dates",
        "twice",
        "odd blanks",
        "commas",
        "words",
    ],
)
def test_the_way_of_saving_changes_nothing(saved):
    assert read_content(saved).only == read_content(SACCT).only


def test_an_ambiguous_date_is_refused_with_its_place():
    assert read_content(SACCT.replace("2024-05-13T", "05/06/2024 ")).fault.place == "line 2, submit"


@pytest.mark.parametrize(
    ("written", "total"), [("500Mc", 4000), ("2Gn", 4096), ("1000M", 1000), ("1000", 1000)]
)
def test_a_memory_request_is_that_of_the_whole_job(written, total):
    workflow = read("JobID|State|NCPUS|NNodes|ReqMem", f"1|PENDING|8|2|{written}").only
    assert (workflow.tasks[0].requested.memory, workflow.status) == (total * MIB, "planned")
    assert workflow.metadata == {"machine_count": 2}


@pytest.mark.parametrize(
    ("job", "step", "outcome"),
    [
        ("TIMEOUT", "CANCELLED", "timeout"),
        ("OUT_OF_ME+", "FAILED", "out_of_memory"),
        ("FAILED", "OUT_OF_MEMORY", "out_of_memory"),
        ("CANCELLED by 123", "CANCELLED+", "failed"),
    ],
)
def test_a_kill_is_an_outcome(job, step, outcome):
    workflow = read("JobID|State|Elapsed", f"1|{job}|7-04:00:00", f"1.batch|{step}|7-04:00:00").only
    assert (workflow.tasks[0].measured.outcome, workflow.tasks[0].measured.runtime_s) == (
        [outcome],
        [619_200],
    )
    assert workflow.full_runtime_s is None


def test_an_array_is_one_workflow_that_counts_its_waiting_elements():
    array, other = read(
        "JobID|JobName|State|Elapsed|Timelimit",
        "5_4|fit|COMPLETED|00:10:00|Partition_Limit",
        "6|other|RUNNING|00:01:00|UNLIMITED",
        "5_[9-11,20%2]|fit|PENDING|00:00:00|Partition_Limit",
    ).workflows
    assert (array.status, array.runtime_s, array.tasks[0].instances) == ("running", None, 5)
    assert array.tasks[0].measured.runtime_s == [600]
    assert (other.status, other.has_outcome) == ("running", False)


def test_elements_whose_ids_were_cut_are_still_told_from_their_steps():
    rows = [
        f"1234567_{n}|fit|COMPLETED|1:00:00|\n1234567_{n}.0|python|COMPLETED||{n}K\n" for n in (99, 100, 101)
    ]
    (task,) = read_content(
        fixed_width("JobID|JobName|State|Timelimit|MaxRSS\n" + "".join(rows), 10)
    ).only.tasks
    assert (task.instances, task.measured.memory_peak) == (3, [99 * 1024, 100 * 1024, 101 * 1024])


def test_a_requeued_job_has_two_attempts_but_a_reused_number_is_another_run():
    requeued, later = read(
        "JobID|JobName|State|Submit|Elapsed",
        "9|fit|PREEMPTED|2024-01-01T00:00:00|00:01:00",
        "9|fit|COMPLETED|2024-01-01T00:05:00|00:09:00",
        "9|fit|COMPLETED|2024-09-01T00:00:00|00:08:00",
    ).workflows
    assert (requeued.status, requeued.tasks[0].measured.instance) == ("succeeded", [0, 0])
    assert requeued.run_id != later.run_id


def test_equal_numbers_on_two_clusters_are_two_runs():
    assert len(set(read("JobID|Cluster|State", "9|north|COMPLETED", "9|south|COMPLETED").run_ids)) == 2


def test_a_job_of_several_processes_has_the_largest_ones_peak_and_keeps_its_memory_request(owner):
    results = read(
        "JobID|JobName|State|Elapsed|ReqMem|NTasks|MaxRSS",
        "1|fit|COMPLETED|00:10:00|16G||",
        "1.0|fit|COMPLETED|00:10:00||4|1G",
    )
    assert results.only.tasks[0].measured.memory_peak == [GIB]
    assert results.only.metadata == {"process_count": 4}
    assert "1 ran on several nodes or as several processes" in results.notes
    owner.upload(results.only)
    assert owner.estimate(results.only)["tasks"][0]["memory"]["recommended"] == 16 * GIB


def test_bars_and_line_breaks_in_free_text_shift_no_column():
    results = read(
        "Constraints|JobID|JobName|SubmitLine|State|Elapsed",
        "intel|amd|1|a|sbatch x|COMPLETED|00:01:00",
        "|2|b|sbatch --wrap=cat x | sort",
        "echo done|COMPLETED|00:02:00",
    )
    assert [(run.tasks[0].id, run.runtime_s) for run in results.workflows] == [("a", 60), ("b", 120)]


def test_a_default_name_does_not_tie_unrelated_jobs_together():
    named, unnamed = read("JobID|JobName|State", "1|align|COMPLETED", "2|wrap|COMPLETED").workflows
    assert (named.positional_ids, unnamed.positional_ids) == (False, True)


def test_without_states_no_runtime_is_taught_and_the_note_gives_the_command():
    results = read("JobID|JobName|Elapsed", "1|a|00:01:00")
    assert results.only.runtime_s is None
    assert "sacct --parsable2 --format=" in results.notes


@pytest.mark.parametrize("row", ["2|COMPLETED|soon", "2|COMPLETED|-00:01:00", "2|COMPL"])
def test_a_bad_row_costs_only_its_job(row):
    results = read("JobID|State|Elapsed", "1|COMPLETED|00:01:00", row)
    assert (len(results.workflows), results.fault.run_id, results.fault.place[:6]) == (1, "2", "line 3")


@given(st.integers(0, 400 * 86_400))
def test_any_duration_is_read_back(seconds):
    days = f"{seconds // 86_400}-" if seconds >= 86_400 else ""
    assert (
        values.duration(f"{days}{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}")
        == seconds
    )


@given(st.integers(0, 10**12), st.sampled_from([",", ".", " ", "'", ""]))
def test_any_grouped_count_is_read_back(count, mark):
    assert tables.count(f"{count:,}".replace(",", mark)) == count


def test_published_listings_agree_with_their_rows():
    path = real_data("slurm/all-columns/sacct.csv")
    job, *steps = csv.DictReader(path.read_text().splitlines(), delimiter="|", quoting=csv.QUOTE_NONE)
    workflow = Results(read_paths([path])).only
    assert workflow.runtime_s == int(job["ElapsedRaw"])
    assert workflow.tasks[0].measured.memory_peak == [max(int(step["MaxRSS"][:-1]) for step in steps) * 1024]
    others = Results(read_paths([real_data("slurm/per-cpu-and-per-node")])).workflows
    assert [run.tasks[0].requested.memory for run in others] == [6760 * MIB, 250 * GIB]


def test_a_cell_of_odd_blanks_or_with_a_question_mark_is_unknown():
    task = read("JobID|State|ReqMem|MaxRSS", "1|COMPLETED|0?|", "1.0|\x1c|\t|16?").only.tasks[0]
    assert (task.requested, task.measured.memory_peak) == (None, None)


def test_a_listing_without_job_ids_is_told_what_it_lacks():
    assert "without JobID" in read("JobName|State|Elapsed|MaxRSS", "a|COMPLETED|00:10:00|").fault.cause


@pytest.mark.parametrize("table", ["s\tmax_rss\tjobid\trule_name\n1.5\t20\t3\talign", "job_id,state\n1,Ohio"])
def test_a_table_with_similar_columns_is_not_taken_for_a_listing(table):
    results = read(table)
    assert "slurm" not in [workflow.engine for workflow in results.workflows]
    assert "invalid" not in [problem.kind for problem in results.problems]


def test_two_users_jobs_of_one_name_have_two_keys_and_neither_is_named():
    rows = [
        "1|run.sh|ada|COMPLETED",
        "2|run.sh|bob|COMPLETED",
        "3|run.sh|ada|COMPLETED",
        "4|run.sh||COMPLETED",
    ]
    for column in ("User", "UID"):
        first, other, again, nobodys = read(f"JobID|JobName|{column}|State", *rows).workflows
        assert first.job_key == again.job_key != other.job_key
        assert nobodys.job_key is None
        assert (other.tasks[0].id, "bob" in repr(other)) == ("run.sh", False)


def test_an_arrays_elements_have_their_own_starts():
    rows = [f"7_{n}|COMPLETED|2024-05-13T10:0{n}:00|00:10:00" for n in (1, 3)]
    assert read("JobID|State|Start|Elapsed", *rows).only.tasks[0].measured.start_offset_s == [0, 120]


@pytest.mark.parametrize(
    ("nodes", "cpu_time", "step", "peak", "is_partial"),
    [
        (1, "07:00:00", "0", "1G", True),
        (2, "07:00:00", "batch", "12G", True),
        (1, "07:00:00", "batch", "1G", False),
        (1, "07:00:00", "0", "12G", False),
        (1, "00:59:00", "0", "1G", False),
    ],
)
def test_without_ntasks_a_peak_may_be_one_ranks(nodes, cpu_time, step, peak, is_partial):
    results = read(
        "JobID|State|Elapsed|AllocCPUS|NNodes|ReqMem|TotalCPU|MaxRSS",
        f"4|COMPLETED|01:00:00|8|{nodes}|16G|{cpu_time}|",
        f"4.{step}|COMPLETED|01:00:00|8|1||{cpu_time}|{peak}",
    )
    assert results.only.has_partial_peaks is is_partial is ("one rank's" in results.notes)


@pytest.mark.parametrize(("batch_cores", "is_partial"), [(16, True), (48, False)])
def test_without_nnodes_a_batch_step_with_part_of_the_cores_shows_unmeasured_nodes(batch_cores, is_partial):
    results = read(
        "JobID|State|Elapsed|AllocCPUS|ReqMem|MaxRSS",
        "4|COMPLETED|01:00:00|48|300G|",
        f"4.batch|COMPLETED|01:00:00|{batch_cores}||70G",
    )
    assert results.only.has_partial_peaks is is_partial


def test_a_job_that_only_waited_for_work_elsewhere_has_no_usage():
    results = read("JobID|State|Elapsed|TotalCPU|MaxRSS", "4|COMPLETED|02:00:00|00:00.210|9M")
    assert (results.only.tasks[0].measured.memory_peak, "launcher" in results.notes) == (None, True)


RUN_NAME = "5d2c9a10-aaaa-4bbb-8ccc-0123456789ab"


@pytest.mark.parametrize(
    ("name", "comment", "task"),
    [
        (RUN_NAME, "rule_bwa_mem", "bwa_mem"),
        (f"lab_{RUN_NAME}", "rule_sort_wildcards_patient7", "sort"),
        ("nf-RNA_ALIGN_(patient7_(b))", "", "nf-RNA_ALIGN"),
        ("snakejob.sort.12.sh", "", "sort"),
        ("smk-sort-sample=patient7", "", "smk-sort"),
        ("cromwell_0a1b2c3d_call", "", "call"),
        ("mine (2)", "rule_of_thumb", "mine (2)"),
    ],
)
def test_a_name_that_an_engine_made_up_gives_way_to_the_step(name, comment, task):
    workflow = read("JobID|JobName|Comment|State", f"1|{name}|{comment}|COMPLETED").only
    assert (workflow.tasks[0].id, workflow.positional_ids) == (task, False)


def test_a_rule_is_not_its_users_own_job_of_that_name_and_without_comment_has_none():
    rows = [f"1|{RUN_NAME}|rule_sort|ada|FAILED", "2|sort||ada|FAILED", f"3|{RUN_NAME}||ada|FAILED"]
    results = read("JobID|JobName|Comment|User|State", *rows)
    rule, own, nameless = results.workflows
    assert rule.job_key != own.job_key
    assert nameless.positional_ids
    assert "Comment" in results.notes


def test_a_requeued_jobs_attempts_stay_apart_without_times_and_an_older_listing_adds_none():
    rows = ["8|NODE_FAIL|00:20:00", "8|REQUEUED|00:05:00", "8|COMPLETED|01:00:00"]
    assert read("JobID|State|Elapsed", *rows, *rows[2:]).only.tasks[0].measured.runtime_s == [1200, 300, 3600]
    for joined in (["8|RUNNING|00:01:00", rows[2]], [rows[2], "8|RUNNING|00:01:00"]):
        assert read("JobID|State|Elapsed", *joined).only.runtime_s == 3600


@pytest.mark.parametrize(
    ("column", "text", "gpus"),
    [
        ("AllocTRES", "cpu=8,gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G,node=2", 2),
        ("ReqTRES", "cpu=8,gres/gpu:a100=2,gres/gpu:v100=1", 3),
        ("AllocTRES", "cpu=8,gres/gpumem=0,gres/gpuutil=0", None),
        ("ReqGRES", "gpu:4", 8),
    ],
)
def test_gpus_are_those_of_the_whole_job(column, text, gpus):
    assert (
        read(f"JobID|State|AllocCPUS|NNodes|{column}", f"1|FAILED|8|2|{text}").only.tasks[0].requested.gpus
        == gpus
    )


@pytest.mark.parametrize("is_recent", [True, False])
def test_sacct_as_json_gives_the_same_as_its_table(is_recent):
    def number(value):
        return {"set": value is not None, "infinite": False, "number": value or 0} if is_recent else value

    def step(name, peak):
        used = {"requested": {"max": [{"type": "cpu", "count": 5}, {"type": "mem", "count": peak}]}}
        return {"step": {"name": name}, "state": state, "tasks": {"count": 1}, "tres": used}

    state, start = ["COMPLETED"] if is_recent else "COMPLETED", 1_715_594_460
    tres = [{"type": kind, "name": "", "count": n} for kind, n in (("cpu", 4), ("mem", 16384), ("node", 1))]
    time = {
        "submission": start - 60,
        "start": start,
        "end": start + 3600,
        "elapsed": 3600,
        "limit": number(1440),
    }
    job = {
        "job_id": 71,
        "name": "align",
        "state": {"current": state},
        "array": {"job_id": 0, "task_id": number(None)},
    }
    job |= {"time": time | {"total": {"seconds": 10_800, "microseconds": 0}}, "tres": {"allocated": tres}}
    job["steps"] = [step("batch", 2 * MIB), step("bwa", 3 * GIB // 2)]
    assert read_content(json.dumps({"jobs": [job]})).only == read_content(SACCT).only
    elements = [job | {"job_id": 80 + n, "array": {"job_id": 71, "task_id": number(n)}} for n in range(3)]
    assert read_content(json.dumps({"jobs": elements})).only.tasks[0].instances == 3


@seed(0)
@given(st.data())
def test_a_job_of_one_attempt_is_the_task_that_any_other_would_be(data):
    def maybe(value):
        return data.draw(st.sampled_from([None, value]))

    start = maybe(1e9)
    attempt = Attempt(
        requested=Requested(maybe(4), maybe(GIB)),
        start=start,
        end=start and start + 60,
        runtime_s=start and 60,
        cpu_mean_cores=maybe(2),
        memory_peak=maybe(MIB),
        memory_granted=maybe(GIB),
        outcome=maybe("timeout"),
        execution_id=maybe("7@1"),
    )
    assert jobs.lone_task("a", attempt) == build_task("a", [attempt], start)
