import json

import msgspec
import pytest
from msgspec.structs import replace

from tests.formats.inputs import Results, event, json_lines, read_content
from tests.real_data import real_data
from tests.spark.logs import START_MS, Step, etl, events_of, trace
from tracehub.exports.diagnosis import find
from tracehub.formats import read_paths
from tracehub.traces.models import Trace
from tracehub.workflow.executors import ExecutorPeaks, Executors, TaskMetrics
from tracehub.workflow.fingerprints import plan_fingerprint
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.pseudonyms import Pseudonymizer
from tracehub.workflow.units import GIB, MIB


def as_read_before_executors_were(run):
    return replace(
        run,
        executors=None,
        job_key=None,
        metadata={key: value for key, value in run.metadata.items() if key != "cluster_cores"},
        derived_keys=[key for key in run.derived_keys if key != "cluster_cores"],
        tasks=[replace(task, metrics=None) for task in run.tasks],
    )


def test_executors_and_each_stages_metrics_are_read():
    run = trace([Step(4, read=MIB), Step(3, shuffled=[MIB, 2 * MIB, 9 * MIB], spilled=MIB, gc=0.2)])
    assert run.executors == Executors(
        count=8,
        cores=4,
        memory=16 * GIB,
        memory_overhead=1638 * MIB,
        memory_fraction=0.6,
        manager="yarn",
        shuffle_partitions=200,
        adaptive=True,
        held_s=8 * 50,
    )
    assert run.metadata["cluster_cores"] == 32
    peaks = ExecutorPeaks(heap=2 * GIB, native=200 * MIB)
    assert run.tasks[1].metrics == TaskMetrics(
        6, 3 * MIB, 4 * MIB, 100 * MIB, 12 * MIB, 2 * MIB, 9 * MIB, peaks
    )


@pytest.mark.parametrize(
    ("settings", "field", "value"),
    [
        ({"spark.executor.memory": "2048"}, "memory", 2 * GIB),
        ({"spark.executor.memory": " 3GB"}, "memory", 3 * GIB),
        ({"spark.executor.memory": "plenty"}, "memory", None),
        ({"spark.executor.memory": "1g"}, "memory", None),  # below the heap's peak, so it was overridden
        ({"spark.executor.memoryOverhead": "1024"}, "memory_overhead", GIB),
        ({"spark.executor.memory": "2g"}, "memory_overhead", 384 * MIB),
        (
            {"spark.master": "k8s://x", "spark.kubernetes.memoryOverheadFactor": "0.5"},
            "memory_overhead",
            8 * GIB,
        ),
        ({"spark.master": "spark://x"}, "memory_overhead", None),
        (
            {"spark.memory.offHeap.enabled": "true", "spark.memory.offHeap.size": "1024"},
            "memory_off_heap",
            1024,
        ),
        ({"spark.master": "*********(redacted)"}, "manager", "yarn"),
        ({"spark.master": "local[4]"}, "memory", None),
        ({"spark.master": "spark://x", "spark.cores.max": "40"}, "requested_count", 10),
        ({"spark.dynamicAllocation.enabled": "TRUE"}, "dynamic", True),
        ({"spark.sql.adaptive.coalescePartitions.enabled": False}, "adaptive", False),
        ({"spark.sql.shuffle.partitions": "auto"}, "shuffle_partitions", None),
    ],
)
def test_settings_are_read_as_spark_reads_them(settings, field, value):
    assert getattr(trace(etl(), settings=settings).executors, field) == value


def test_a_replaced_executor_counts_once_and_is_held_while_it_lives():
    reason = "Container killed by YARN for exceeding physical memory limits."
    replaced = [
        event("ExecutorRemoved", Timestamp=START_MS + 10_000, Executor_ID="0", Removed_Reason=reason),
        event(
            "ExecutorAdded",
            Timestamp=START_MS + 20_000,
            Executor_ID="9",
            Executor_Info={"Host": "h", "Total Cores": 4},
        ),
    ]
    executors = trace(etl(), executors=2, extra=replaced).executors
    assert (executors.count, executors.held_s, executors.killed) == (2, 50 + 10 + 30, 1)


def test_zeros_and_the_drivers_samples_are_no_peaks():
    driver = event(
        "StageExecutorMetrics", Executor_ID="driver", Stage_ID=0, Executor_Metrics={"JVMHeapMemory": GIB}
    )
    results = read_content(json_lines(events_of(etl(heap=0), extra=[driver])))
    assert not any(task.metrics.executor_peaks for task in results.only.tasks)
    assert "logStageExecutorMetrics=true" in results.notes


def test_published_logs_give_the_values_that_they_hold():
    query = Results(read_paths([real_data("spark/rapids/nds_q72_dataproc_2_2.zstd")])).only.executors
    assert (query.count, query.cores, query.total_memory, query.shuffle_partitions) == (8, 16, 50 * GIB, 128)
    path = real_data("spark/apache/application_1553914137147_0018")
    samples = [each for each in map(json.loads, path.read_text().splitlines()) if "Executor Metrics" in each]
    heaps = [each["Executor Metrics"]["JVMHeapMemory"] for each in samples if each["Executor ID"] != "driver"]
    tasks = Results(read_paths([path])).only.tasks
    assert max(task.metrics.executor_peaks.heap for task in tasks) == max(heaps)


def test_no_setting_name_host_or_reason_leaves_the_machine():
    mark = "xSECRETx"
    removed = event("ExecutorRemoved", Timestamp=START_MS, Executor_ID=mark, Removed_Reason=mark)
    settings = dict.fromkeys(
        ["spark.master", "spark.executor.memory", "spark.sql.shuffle.partitions", mark], mark
    )
    events = events_of(etl(rdd={"Name": mark, "Scope": mark}), name=mark, settings=settings, extra=[removed])
    results = read_content(json_lines(events).replace("host-", mark).replace("3.5.1", mark))
    assert results.only.executors
    assert mark not in msgspec.json.encode(results.only).decode() + results.notes


def test_a_plan_keeps_the_executors_and_none_of_their_outcomes():
    plan = as_plan(trace(etl()))
    assert (plan.executors.count, plan.executors.held_s, plan.tasks[0].metrics) == (8, None, None)


def test_a_run_keeps_the_fingerprint_and_the_key_that_it_was_stored_under():
    run = replace(trace(etl()), run_id=None)
    keys, earlier = Pseudonymizer(bytes(32)), as_read_before_executors_were(run)
    assert plan_fingerprint(run) == plan_fingerprint(earlier)
    assert keys.run_key(keys.anonymize(run)) == keys.run_key(keys.anonymize(earlier))


def test_an_earlier_trace_times_the_next_run_and_gains_its_executors_when_sent_again(owner):
    run = trace(etl())
    owner.upload(as_read_before_executors_were(run))
    answer = owner.estimate(trace(etl(), run_id="application_1_2"))
    assert (answer["basis"], answer["runtime_s"]["p50"]) == (
        "1 of your own runs",
        pytest.approx(50, rel=0.02),
    )
    assert answer["executors"]["memory"]["recommended"] is None

    owner.upload(run)
    stored = Trace.objects.get().unpack()
    assert (stored.executors, stored.tasks[1].metrics) == (run.executors, run.tasks[1].metrics)


@pytest.mark.parametrize(
    ("fields", "task", "place"),
    [
        ({"executors": {"count": 0}}, {}, "executors.count"),
        ({"executors": {"count": 1, "memory": -1}}, {}, "executors.memory"),
        ({"executors": {"count": 1, "memory_fraction": 0}}, {}, "executors.memory_fraction"),
        ({}, {"metrics": {"executor_peaks": {"heap": -1}}}, "metrics.executor_peaks.heap"),
    ],
)
def test_impossible_values_are_refused(fields, task, place):
    assert place in read_content(json.dumps({"tasks": [{"id": "a"} | task]} | fields)).fault.place


def test_the_report_names_the_stages_that_suffer_and_no_others():
    steps = [
        Step(32, read=MIB),
        Step(32, shuffled=GIB, spilled=100 * MIB),
        Step(32, gc=0.3),
        Step(32, [5] * 31 + [60], shuffled=[MIB] * 31 + [GIB]),
        Step(64, [20] * 32 + [2] * 32, read=MIB),  # a slow first wave
    ]
    found = {(each.kind, each.task_id): each.text for each in find(trace(steps)) if each.task_id}
    assert found.keys() == {("spill", "stage 1"), ("gc", "stage 2"), ("skew", "stage 3")}
    assert "3.1 GiB" in found["spill", "stage 1"]
    assert "30%" in found["gc", "stage 2"]
    assert "took 1m and the median 5s; the largest read 1 GiB" in found["skew", "stage 3"]
