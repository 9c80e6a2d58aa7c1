import json

import pytest
import zstandard

from tests.formats.inputs import (
    SAMPLES,
    SPARK_EVENTS,
    Results,
    event,
    json_lines,
    read_content,
    read_files,
    spark_application,
    spark_job,
    stage,
    stage_run,
    task_end,
)
from tests.real_data import real_data
from tracehub.formats import read_paths
from tracehub.formats.spark import events
from tracehub.workflow.types import Measured, Requested, Task


def read(job_events):
    return read_content(json_lines(spark_application(job_events)))


def edges(workflow):
    return {task.id: task.parents for task in workflow.tasks}


def test_stages_become_tasks_in_seconds_and_cores():
    workflow = read_content(SAMPLES["spark"]).only
    assert (workflow.run_id, workflow.status, workflow.runtime_s) == ("app-1", "succeeded", 10)
    assert (workflow.positional_ids, workflow.metadata) == (True, {"input_bytes": 192})
    measured = Measured(runtime_s=[2], cpu_mean_cores=[0.5], outcome=["succeeded"], instance=[0])
    assert workflow.tasks[1] == Task("stage 1", ["stage 0"], 1, None, Requested(1), [64], 1, 3, measured)


def test_a_skipped_stage_stands_for_the_one_that_did_its_work():
    written, skipped, last = stage(0, rdds=[1, 2]), stage(1, rdds=[2, 1]), stage(2, [1])
    workflow = read(
        [*spark_job(0, [written], stage_run(written)), *spark_job(1, [skipped, last], stage_run(last))]
    ).only
    assert edges(workflow) == {"stage 0": [], "stage 2": ["stage 0"]}


def test_a_retried_stage_adds_attempts_to_the_instances_it_repeats():
    killed = {"Reason": "ExceptionFailure", "Class Name": "java.lang.OutOfMemoryError"}
    first = [
        task_end(0, 0, partition=0),
        task_end(0, 1, killed, partition=1),
        task_end(0, 0, {"Reason": "Resubmitted"}),
    ]
    again = stage_run(stage(0, tasks=1), [task_end(0, 0, attempt=1, partition=1)])
    (task,) = read(
        spark_job(0, [stage(0, tasks=2)], [*stage_run(stage(0, tasks=2), first), *again])
    ).only.tasks
    assert (task.instances, task.measured.instance) == (2, [0, 1, 1])
    assert task.measured.outcome == ["succeeded", "out_of_memory", "succeeded"]


def test_an_application_whose_last_job_failed_teaches_no_runtime():
    assert read(spark_job(0, [stage(0)], stage_run(stage(0)), "JobFailed")).only.full_runtime_s is None


def test_an_application_without_stages_is_skipped():
    assert (read([]).fault.kind, read([]).fault.cause) == ("skipped", "the application ran no stage")


@pytest.mark.parametrize("compressed", [False, True])
def test_a_cut_log_is_a_running_application_with_its_finished_stages(compressed):
    whole, rest = json_lines(SPARK_EVENTS[:7]).encode(), json_lines(SPARK_EVENTS[7:]).encode()
    cut = zstandard.compress(whole) + zstandard.compress(rest)[:40] if compressed else whole + rest[:40]
    workflow = read_content(cut).only
    assert (workflow.status, workflow.runtime_s) == ("running", None)
    assert [(task.id, task.has_outcome) for task in workflow.tasks] == [("stage 0", True), ("stage 1", False)]


def test_the_parts_of_a_rolled_log_are_read_in_numeric_order():
    parts = {
        f"eventlog_v2_app-1/events_{number}_app-1.zstd": zstandard.compress(json_lines([one]).encode())
        for number, one in enumerate(SPARK_EVENTS, 1)
    }
    files = dict(sorted(parts.items())) | {"eventlog_v2_app-1/appstatus_app-1": ""}
    assert read_files(files).only == read_content(SAMPLES["spark"]).only
    names = list(parts)
    for kept, cause in ((names[2:], "lacks the application's start"), (names[:4] + names[5:], "are missing")):
        results = read_files({name: parts[name] for name in kept})
        assert (results.workflows, cause in results.fault.cause) == ([], True)


def test_a_compacted_part_replaces_earlier_ones_and_teaches_no_runtime():
    workflow = read_files(
        {"events_1_app-1": SAMPLES["spark"], "events_2_app-1.compact": SAMPLES["spark"]}
    ).only
    assert (len(workflow.tasks), workflow.runtime_s) == (2, None)


def test_a_long_event_of_another_kind_is_passed_over(monkeypatch):
    monkeypatch.setattr(events, "MAX_EVENT_BYTES", 1000)
    log = json_lines([*SPARK_EVENTS[:3], event("SQLExecutionStart", plan="x" * 200_000), *SPARK_EVENTS[3:]])
    assert read_content(log).only == read_content(SAMPLES["spark"]).only


def test_a_damaged_line_is_reported_and_the_rest_is_read():
    results = read_content(
        json_lines(SPARK_EVENTS[:3]) + '{"Event":"SparkLis\n' + json_lines(SPARK_EVENTS[3:])
    )
    assert (results.fault.place, results.run_ids) == ("line 4", ["app-1"])


def expected(name):
    return json.loads(real_data(f"spark/apache-expected/{name}_list_json_expectation.json").read_text())


def test_applications_agree_with_the_history_server():
    attempts = {
        "_".join(filter(None, [application["id"], attempt.get("attemptId")])): attempt
        for application in expected("application")
        for attempt in application["attempts"]
    }
    results = Results(read_paths([real_data("spark/apache")]))
    assert {item.run_id for item in results.items} == set(attempts)
    for workflow in results.workflows:
        attempt = attempts[workflow.run_id]
        assert (workflow.runtime_s, workflow.started_at) == (
            attempt["duration"] / 1e3,
            attempt["startTimeEpoch"] / 1e3,
        )


def test_stages_agree_with_the_history_server():
    workflow = Results(read_paths([real_data("spark/apache/local-1422981780767")])).only
    assert not workflow.edges_known
    for task, answer in zip(workflow.tasks, expected("stage")[::-1], strict=True):
        assert (task.id, task.instances) == (f"stage {answer['stageId']}", answer["numTasks"])
        assert task.measured.outcome.count("failed") == answer["numFailedTasks"]
        assert sum(filter(None, task.measured.runtime_s)) == pytest.approx(answer["executorRunTime"] / 1e3)
        assert sum(task.input_bytes or ()) == answer["inputBytes"]


@pytest.mark.parametrize("name", ["aqeshuffle_eventlog.zstd", "eventlog_v2_local-1623876083964"])
def test_published_compressed_logs_keep_every_attempt(name):
    path = real_data(f"spark/rapids/{name}")
    runtimes = []
    for part in sorted(path.glob("events_*")) or [path]:
        with zstandard.open(part, "rt") as lines:
            ends = [json.loads(line) for line in lines if line.startswith('{"Event":"SparkListenerTaskEnd"')]
        runtimes += [end["Task Metrics"]["Executor Run Time"] / 1e3 for end in ends]
    workflow = Results(read_paths([path])).only
    assert sorted(seconds for task in workflow.tasks for seconds in task.measured.runtime_s) == sorted(
        runtimes
    )
    assert sum(len(task.parents) for task in workflow.tasks) == 3


@pytest.mark.parametrize(("setting", "cores"), [("2", 2), ("0.5", 0.5), ("many", None)])
def test_a_task_requests_the_cores_that_the_application_sets(setting, cores):
    environment = event("EnvironmentUpdate", Spark_Properties={"spark.task.cpus": setting})
    workflow = read_content(json_lines([environment, *SPARK_EVENTS])).only
    assert workflow.tasks[0].requested == Requested(cores)


def test_an_attempt_starts_when_it_is_launched():
    attempts = [task_end(0, index) for index in range(2)]
    attempts[1]["Task Info"]["Launch Time"] = 1_700_000_002_500
    events = spark_application(stage_run(stage(0, tasks=2), attempts))
    assert read_content(json_lines(events)).only.tasks[0].measured.start_offset_s == [None, 2.5]


def databricks_part(number, events):
    first = {"Event": "DBCEventLoggingListenerMetadata", "Rollover Number": number, "SparkContext Id": 7}
    return json_lines([first, *events])


def ended_job(number):
    *events, end = spark_job(number, [stage(number)], stage_run(stage(number)))
    return [*events, end | {"Completion Time": 1_700_000_020_000 + number * 10_000}]


ROLLED = {
    "eventlog": databricks_part(2, ended_job(2)),
    "eventlog-2023-11-14--23-00": databricks_part(0, spark_application(ended_job(0))[:-1]),
    "eventlog-2023-11-14--23-30": databricks_part(1, ended_job(1)),
}


def test_a_databricks_log_is_one_application_that_ends_with_its_last_job():
    workflow = read_files(ROLLED).only
    assert (workflow.status, workflow.runtime_s, len(workflow.tasks)) == ("succeeded", 40, 3)


def test_a_databricks_log_has_not_ended_while_a_job_runs_or_a_part_is_missing():
    def without(name):
        return {other: text for other, text in ROLLED.items() if other != name}

    assert read_files(ROLLED | {"eventlog": databricks_part(2, ended_job(2)[:-1])}).only.status == "running"
    assert read_files(without("eventlog")).only.status == "running"
    assert "missing" in read_files(without("eventlog-2023-11-14--23-30")).fault.cause


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1700000000000", "1700000000", "not in milliseconds"),
        (": 1000000000,", ": 1000000000000,", "CPU time"),
    ],
)
def test_times_in_other_units_are_refused(old, new, cause):
    results = read_content(json_lines(SPARK_EVENTS).replace(old, new))
    assert not results.workflows
    assert cause in results.fault.cause


@pytest.mark.parametrize("spelled", [str.upper, " {} ".format, "{}.".format])
def test_an_ending_is_read_however_it_is_spelled(spelled):
    log = json_lines(SPARK_EVENTS).replace("Success", spelled("Success"))
    assert (
        read_content(log.replace("JobSucceeded", spelled("JobSucceeded"))).only
        == read_content(SAMPLES["spark"]).only
    )
