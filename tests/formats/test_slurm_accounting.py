import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.formats.inputs import SACCT, Results, read_content
from tests.real_data import real_data
from tracehub.formats import read_paths, tables
from tracehub.formats.slurm import values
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
    assert "1 ran several processes" in results.notes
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
