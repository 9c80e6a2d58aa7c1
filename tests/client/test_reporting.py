"""`tracehub report` on synthetic sacct listings and runs."""

import csv
import io
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from benchmarks.speed.sacct import write_sacct
from tests.exports.test_regressions import run as pipeline_run
from tests.formats import inputs
from tracehub.client import summarizing

HEADER = "JobID|JobName|User|Account|State|Submit|Start|Elapsed|Timelimit|NCPUS|NTasks|ReqMem|AllocTRES|TotalCPU|MaxRSS"


def job(number, user="ann", name="run.sh", state="COMPLETED", days_ago=1, cpu="02:00:00", peak="2G", tasks=1):
    """An hour on 4 cores and 8 GiB, with a limit of 4 hours."""
    start = f"{datetime.fromtimestamp(time.time() // 3600 * 3600 - days_ago * 86_400, UTC):%Y-%m-%dT%H:%M:%S}"
    return (
        f"{number}|{name}|{user}|lab-{user}|{state}|{start}|{start}|01:00:00|04:00:00|4||8G|cpu=4,mem=8G|{cpu}|\n"
        f"{number}.batch|batch||lab-{user}|{state}|{start}|{start}|01:00:00||4|{tasks}||cpu=4,mem=8G|{cpu}|{peak}\n"
    )


@pytest.fixture
def listing(tmp_path):
    def write(*jobs, name="jobs.txt"):
        (tmp_path / name).write_text(HEADER + "\n" + "".join(jobs))
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def centre(tmp_path_factory):
    path = tmp_path_factory.mktemp("centre") / "jobs.txt"
    write_sacct(path, 3000, seed=1)
    return path


def plain_sums(text, column):
    """Straight from the cells, with nothing of the product."""

    def hours(clock):
        days, _, rest = clock.rpartition("-")
        return 24 * int(days or 0) + sum(
            float(part) / 60**power for power, part in enumerate(rest.split(":"))
        )

    sums = defaultdict(Counter)
    rows = list(csv.DictReader(io.StringIO(text), delimiter="|"))
    for row, step in zip(rows[::2], rows[1::2], strict=True):
        took, killed = hours(row["Elapsed"]), row["State"] in ("TIMEOUT", "OUT_OF_MEMORY")
        granted = dict(pair.split("=") for pair in row["AllocTRES"].split(","))
        held, used = took * int(row["AllocCPUS"]), hours(row["TotalCPU"])
        gib, peak = took * int(row["ReqMem"][:-1]), took * int(step["MaxRSS"][:-1]) / 2**20
        sums[row[column]].update(
            runs=1,
            held_core_hours=held,
            used_core_hours=used,
            wasted_core_hours=held if killed else used and held - used,  # no CPU time at all is none recorded
            held_gib_hours=gib,
            wasted_gib_hours=gib if killed else gib - peak,
            gpu_hours=took * int(granted.get("gres/gpu", 0)),
            timeouts=int(row["State"] == "TIMEOUT"),
        )
    return sums


def assert_agrees(summary, sums):
    assert {group["name"] for group in summary["groups"]} == set(sums)
    total = sum(sums.values(), Counter())
    for found, expected in [
        (summary["total"], total),
        *((each, sums[each["name"]]) for each in summary["groups"]),
    ]:
        assert {key: found[key] or 0 for key in expected} == pytest.approx(dict(expected))


@pytest.mark.parametrize("by", ["user", "account"])
@pytest.mark.parametrize("in_memory", [7, 30_000])
def test_the_sums_are_those_of_the_cells(tracehub, centre, by, in_memory, monkeypatch):
    monkeypatch.setattr(summarizing, "GROUPS_IN_MEMORY", in_memory)
    (summary,) = tracehub("report", centre, "--by", by, "--json").records
    assert_agrees(summary, plain_sums(centre.read_text(), by.capitalize()))
    waste = [each["wasted_core_hours"] + each["wasted_gib_hours"] / 8 for each in summary["groups"]]
    assert waste == sorted(waste, reverse=True)


@pytest.mark.parametrize("options", [["--by", "user"], ["--by", "account"]])
def test_a_centre_fits_one_screen_with_its_totals_first(tracehub, centre, options):
    lines = tracehub("report", centre, *options).stdout.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert lines[0].startswith("1,500 jobs")
    assert "core-hours held" in lines[1]


def test_efficiencies_leave_out_what_was_not_measured_and_say_so(tracehub, listing):
    path = listing(job(1), job(2, cpu="00:00:00"), job(3, tasks=4), job(4, state="RUNNING"), job(5, cpu="x"))
    total = tracehub("report", path, "--top", 1, "--json").records[0]["total"]
    assert [total[f"{each}_efficiency"] for each in ("cpu", "memory", "time")] == [0.5, 0.25, 0.25]
    assert (total["runs"], total["held_core_hours"], total["wasted_gib_hours"]) == (3, 12, 12)
    text = tracehub("report", path).stdout
    assert "(1 more not ended, 1 more rejected)" in text
    assert "12 core-hours held, 4 used (50% of the 8 measured), 4 wasted" in text


def test_listings_that_overlap_count_each_attempt_once(tracehub, listing):
    may = listing(job(1), job("7_0"), job("7_1", state="RUNNING"), name="may.txt")
    june = listing(job(1), job("7_0"), job("7_1"), job(9), name="june.txt")
    total = tracehub("report", may, june, "--by", "user", "--json").records[0]["total"]
    assert (total["runs"], total["attempts"], total["held_core_hours"]) == (3, 4, 16)


def test_a_resumed_run_adds_only_what_it_ran_itself(tracehub, write):
    def run(name, executions, cached):
        measured = {"runtime_s": [3600] * len(cached), "execution_id": executions, "cached": cached}
        task = {"id": "a", "instances": len(cached), "requested": {"cpu_cores": 1}, "measured": measured}
        return {"run_id": name, "tasks": [task]}

    path = write([run("first", ["x"], [False]), run("resumed", ["x", "y"], [True, False])])
    total = tracehub("report", path, "--by", "workflow", "--json").records[0]["total"]
    assert (total["runs"], total["held_core_hours"]) == (2, 2)


def test_two_users_jobs_of_one_name_are_two_workflows_and_one_task(tracehub, listing):
    path = listing(job(1), job(2, user="bob", cpu="00:10:00"), job(3, user="=cid", name="other"))
    rows = list(csv.DictReader(io.StringIO(tracehub("report", path, "--by", "workflow", "--csv").stdout)))
    assert [(row["name"], row["user"]) for row in rows] == [
        ("run.sh", "bob"),
        ("run.sh", "ann"),
        ("other", "'=cid"),
    ]
    (summary,) = tracehub("report", path, "--by", "task", "--top", 1, "--json").records
    assert [(each["name"], each["runs"]) for each in summary["groups"]] == [("run.sh", 2)]
    assert (summary["unlisted_groups"], summary["total"]["runs"]) == (1, 3)


def test_without_a_grouping_scripts_get_a_record_for_each_job(tracehub, listing):
    path = listing(job(1), job(2))
    assert [each["wasted_core_hours"] for each in tracehub("report", path, "--json").records] == [2, 2]
    assert [row["task"] for row in csv.DictReader(io.StringIO(tracehub("report", path, "--csv").stdout))] == [
        "run.sh"
    ] * 2


def test_since_takes_a_span_or_a_date(tracehub, listing):
    path = listing(job(1, days_ago=40), job(2, days_ago=10), job(3, days_ago=5))
    date = f"{datetime.fromtimestamp(time.time() - 8 * 86_400, UTC):%Y-%m-%d}"
    assert len(tracehub("report", path, "--since", "30d", "--json").records) == 2
    assert len(tracehub("report", path, "--since", date, "--json").records) == 1
    assert "nothing started since" in tracehub("report", path, "--since", "1d").stderr
    assert tracehub("report", path, "--since", "1d", "--by", "user", "--json").records[0]["groups"] == []
    assert "such as 30d" in tracehub("report", path, "--since", "30", exit_code=1).stderr


def test_files_with_no_users_say_how_to_get_them(tracehub, write):
    assert "name no user" in tracehub("report", write([pipeline_run(1)]), "--by", "user").stderr


@pytest.mark.parametrize(
    "command",
    [
        ["report", "--by", "user", "--fail-on-regression", "--tool-names"],
        ["report", "--by", "account"],
        ["report", "--tasks"],
        ["upload", "--wait", "--task-names", "--tool-names"],
        ["estimate"],
    ],
)
def test_users_and_accounts_never_leave_the_machine(tracehub, proxy, listing, command):
    path = listing(*(job(number, user="PLANTED", days_ago=number) for number in (1, 2)))
    result = tracehub(command[0], path, *command[1:])
    assert any(seen.body for seen in proxy.seen)
    assert not any("planted" in repr(seen).lower() for seen in proxy.seen)
    assert ("PLANTED" in result.stdout) == ("--by" in command)
    assert "PLANTED" not in tracehub("convert", path).stdout


def test_a_summary_of_many_jobs_and_an_offline_report_send_nothing(tracehub, proxy, centre, listing):
    tracehub("report", centre)
    tracehub("report", listing(job(1)), "--offline")
    assert proxy.seen == []


def test_a_regression_fails_the_command_whether_or_not_the_run_is_stored(tracehub, proxy, write, runs):
    name = {"workflow": runs(1)[0].metadata["workflow"]}
    usual, slow, *earlier = (
        replace(each, metadata=each.metadata | name)
        for each in [pipeline_run(8), pipeline_run(9, slower=4), *map(pipeline_run, range(4))]
    )
    gate = "--fail-on-regression"
    assert "no finished run had a history" in tracehub("report", write([slow]), gate).stderr
    given = tracehub("report", write([slow, *earlier]), gate, exit_code=3).stdout
    assert "1 of 4 runs clearly worse" in given
    assert "run-9: The run took" in given
    tracehub("upload", write([*earlier, usual]), "--wait")
    assert "no worse than usual" in tracehub("report", write([usual]), gate).stdout
    assert "Worse:   align took" in tracehub("report", write([slow])).stdout
    tracehub("upload", write([slow]), "--wait")
    (record,) = tracehub("report", write([slow]), gate, "--json", exit_code=3).records
    assert [each["kind"] for each in record["regressions"]] == ["run_time", "task_time"]


@pytest.mark.parametrize(
    ("gib", "earlier", "exit_code"), [(12, 1, 3), (30, 1, 0), (30, 3, 3), (100, 3, 0), (2_000, 3, 0)]
)
def test_a_gate_does_not_judge_by_runs_of_another_size(tracehub, proxy, write, runs, gib, earlier, exit_code):
    name = {"workflow": runs(1)[0].metadata["workflow"]}
    given = [*map(pipeline_run, range(earlier)), pipeline_run(9, gib=gib, slower=20)]
    path = write([replace(each, metadata=each.metadata | name) for each in given])
    *_, last = tracehub("report", path, "--fail-on-regression", "--json", exit_code=exit_code).records
    assert (last["regressions"] is None) == (exit_code == 0)


def test_a_run_that_failed_early_is_compared_with_the_whole_runs(tracehub, proxy, write):
    def whole(seed, **changes):
        run = pipeline_run(seed, **changes)
        return replace(run, tasks=run.tasks + [replace(run.tasks[-1], id=f"late {n}") for n in range(8)])

    killed = whole(9, outcome="out_of_memory")
    path = write([whole(0), replace(killed, tasks=killed.tasks[:2])])
    *_, last = tracehub("report", path, "--fail-on-regression", "--json", exit_code=3).records
    assert [each["kind"] for each in last["regressions"]] == ["out_of_memory"]


def test_spark_applications_are_added_up_by_their_names_and_users(tracehub, tmp_path):
    for number, name in enumerate(["Nightly ETL 2025-01-01", "Nightly ETL 2025-01-02", "Backfill"]):
        start = {"App Name": name, "App ID": f"app-{number}", "User": "PLANTED"}
        events = [each | start if "App ID" in each else each for each in inputs.SPARK_EVENTS]
        (tmp_path / f"app-{number}").write_text(inputs.json_lines(events))
    logs = sorted(tmp_path.glob("app-*"))
    [summary] = tracehub("report", *logs, "--offline", "--by", "workflow", "--json").records
    groups = {(each["name"], each["user"]): each["runs"] for each in summary["groups"]}
    assert groups == {("Nightly ETL", "PLANTED"): 2, ("Backfill", "PLANTED"): 1}
    assert not {"PLANTED", "Backfill"} & set(tracehub("convert", *logs).stdout.split('"'))


def test_a_note_that_many_files_share_is_given_once(tracehub, listing):
    paths = [listing(*map(job, range(count)), name=f"{count}.txt") for count in (1, 2, 3)]
    said = tracehub("report", *paths, "--offline").stderr
    assert (said.count("jobs or arrays found"), said.count("each kind of note is given once")) == (1, 1)


def test_many_estimates_fit_80_columns(tracehub, proxy, write):
    plans = [{"run_id": f"{number:070}", "tasks": [{"id": "a"}]} for number in range(21)]
    assert max(map(len, tracehub("estimate", write(plans)).stdout.splitlines())) <= 80


def test_a_gate_with_no_hub_does_not_pass(tracehub, listing):
    assert "needs a hub" in tracehub("report", listing(job(1)), "--fail-on-regression", exit_code=1).stderr


@pytest.mark.parametrize("count", [1, 3])
def test_a_page_has_charts_loads_nothing_and_keeps_names_as_text(tracehub, listing, tmp_path, count):
    name = 'a"><script src=x>'
    path, page = listing(*(job(n, name, name, days_ago=n) for n in range(count))), tmp_path / "report.html"
    for _ in range(2):
        tracehub("report", path, "--html", page)
    text = page.read_text()
    assert "&quot;&gt;&lt;script src=x&gt;" in text
    assert '<rect class="wasted" x="50.00%" width="50.00%"' in text
    assert not any(word in text for word in ("<script", "<link", "http:", "https:", "url("))
    assert tracehub("report", path, "--html", "-").stdout == text


def test_a_page_never_replaces_another_file(tracehub, listing):
    first, second = listing(job(1)), listing(job(2), name="more.txt")
    assert "name another file" in tracehub("report", "--html", first, second, exit_code=1).stderr
    assert first.read_text().startswith(HEADER)


@pytest.mark.parametrize("command", ["report", "estimate"])
def test_a_long_pipeline_shows_its_few_largest_tasks_within_80_columns(tracehub, proxy, write, command):
    tasks = [
        {
            "id": f"NFCORE_DEMO:DEMO:A_LONG_SUBWORKFLOW:TOOL_{number}",
            "parents": [f"NFCORE_DEMO:DEMO:A_LONG_SUBWORKFLOW:TOOL_{number - 1}"] * (number > 0),
            "requested": {"cpu_cores": 8, "memory": 2**35},
            "measured": {
                "runtime_s": [9000 if number == 17 else 60],
                "cpu_mean_cores": [1],
                "memory_peak": [2**30],
            },
        }
        for number in range(40)
    ]
    path = write([{"engine": "nextflow", "tasks": tasks}])
    text = tracehub(command, path).stdout
    lines = text.splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 80
    assert "NFCORE" not in text
    assert next(line for line in lines if line.startswith("TOOL_")).startswith("TOOL_17 ")
    assert "35 more tasks" in text
    assert (
        sum(line.startswith("TOOL_") for line in tracehub(command, path, "--tasks").stdout.splitlines()) == 40
    )
