"""Through the function that answers the API, on synthetic logs."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some
from msgspec.structs import astuple, replace

from tests.asking import answer, own
from tests.formats.inputs import event
from tests.laws.checks import ask, longest_chain, publish_snapshot, store
from tests.spark.logs import START_MS, Step, etl, properties, trace
from tracehub import exports
from tracehub.workflow.metadata import with_typed
from tracehub.workflow.request import with_changes
from tracehub.workflow.units import GIB, MIB

COUNT, CORES, MEMORY = (f"spark.executor.{name}" for name in ("instances", "cores", "memory"))
OVERHEAD, PARTITIONS = "spark.executor.memoryOverhead", "spark.sql.shuffle.partitions"


def estimate(run, *others, **metadata):
    return answer(with_typed(run, metadata), own(run, *others, by_name=False))


def config(run, *others, caps=exports.Caps(), **metadata):  # noqa: B008
    return properties(exports.render("spark", run, estimate(run, *others, **metadata), caps).text)


def test_an_oversized_run_gets_fewer_and_smaller_executors_and_no_advice_for_stages():
    run = trace(etl())
    result = estimate(run)
    # Two executors run four tasks each, where eight ran one: 1.5 x 4 x 2 GiB.
    assert config(run) == {COUNT: "2", CORES: "4", MEMORY: "12g", OVERHEAD: "1638m", PARTITIONS: "200"}
    assert result.as_recommended.runtime_s.p50 == result.runtime_s.p50 == pytest.approx(50, rel=0.01)
    assert result.as_requested.memory_gib_hours.p50 == pytest.approx(8 * 17.6 * 50 / 3600, rel=0.01)
    assert result.memory_gib_hours.p50 == pytest.approx(2 * 13.6 * 50 / 3600, rel=0.01)
    assert not any(
        need.recommended for task in result.tasks for need in (task.cpu, task.memory, task.runtime_s)
    )
    assert not result.warnings


def test_each_line_follows_its_evidence():
    run = trace(etl(64), settings={"spark.master": "spark://host"})
    text = exports.render("spark", run, estimate(run)).text
    assert properties(text) == {
        COUNT: "8",
        "spark.cores.max": "32",
        CORES: "4",
        MEMORY: "3g",
        PARTITIONS: "200",
    }
    assert all(
        before.startswith("#") for before, line in pairwise(text.splitlines()) if line.startswith("spark")
    )
    assert "peaked at 2 GiB" in text


@pytest.mark.parametrize("count", [1, 2, 4, 16, 32])
@pytest.mark.parametrize("follows", [True, False], ids=["one job", "jobs in turn"])
def test_the_runtime_on_another_count_is_that_of_the_simulated_run(count, follows):
    steps = [Step(100, 6, read=MIB), Step(20, 30, follows=follows), Step(20, 3, follows=follows), Step(1, 15)]
    (choice,) = [each for each in estimate(trace(steps)).executors.choices if each.count == count] or [None]
    choice = choice or estimate(trace(steps), cluster_cores=4 * count)
    assert choice.runtime_s.p50 == pytest.approx(trace(steps, executors=count).runtime_s, rel=0.1)


@pytest.mark.parametrize(
    ("run", "left_out", "cause"),
    [
        (trace(etl(64, heap=0)), {MEMORY, OVERHEAD}, "logStageExecutorMetrics"),
        (trace(etl(64, rdd={"Name": "PythonRDD"})), {MEMORY, OVERHEAD}, "processTreeMetrics"),
        (trace(etl(64, spilled=1024)), {MEMORY, OVERHEAD}, "spilled"),
        (trace(etl(), settings={"spark.dynamicAllocation.enabled": "true"}), {COUNT}, "dynamic"),
        (trace(etl(64), settings={"spark.executor.instances": "20"}), {COUNT}, "only 8 of the 20"),
        (trace([Step(64, read=MIB)]), {PARTITIONS}, "no stage read a shuffle"),
        (
            trace(etl(), settings={"spark.master": "local[4]"}),
            {COUNT, CORES, MEMORY, PARTITIONS},
            "local mode",
        ),
        (replace(trace(etl()), test_profile=True), {COUNT, CORES, MEMORY, PARTITIONS}, "test runs"),
        (replace(trace(etl()), status="failed"), {COUNT, CORES, MEMORY, PARTITIONS}, "no run has succeeded"),
    ],
)
def test_what_has_no_evidence_is_left_out_and_said(run, left_out, cause):
    result = estimate(run)
    text = exports.render("spark", run, result).text
    assert not left_out & properties(text).keys()
    assert cause in " ".join(result.warnings)
    assert cause in text.replace("\n# ", " ")


@pytest.mark.parametrize(
    "changes",
    [
        {"execution": 2 * GIB, "heap": 3 * GIB},
        {"heap": 0, "rdd": {"Storage Level": {"Use Memory": True}}},
        {
            "rdd": {"Storage Level": {"Use Memory": True}},
            "sample": {"OnHeapStorageMemory": 6 * GIB},
            "heap": 7 * GIB,
        },
        {"rdd": {"Scope": '{"name":"ArrowEvalPython"}'}},
    ],
    ids=["sorting", "an unknown cache", "a large cache", "python"],
)
def test_idle_cores_are_kept_where_their_memory_is_needed(changes):
    assert int(config(trace(etl(**changes)))[COUNT]) >= 3 > int(config(trace(etl()))[COUNT])


def test_python_workers_keep_their_room_when_the_heap_shrinks():
    sample = {"ProcessTreeJVMRSSMemory": 3 * GIB, "ProcessTreePythonRSSMemory": 4 * GIB}
    written = config(trace(etl(64, rdd={"Name": "PythonRDD"}, sample=sample)))
    assert (written[MEMORY], written[OVERHEAD]) == ("3g", "6656m")


def test_want_of_memory_raises_what_ran_out():
    killed = event("ExecutorRemoved", Timestamp=START_MS, Executor_ID="0", Removed_Reason="OOMKilled")
    assert config(trace(etl(64, killed=True)))[MEMORY] == "24g"
    assert config(trace(etl(64, gc=0.3, heap=15 * GIB)))[MEMORY] == "24g"
    assert config(trace([Step(64, read=GIB, spilled=GIB, execution=2 * GIB)]))[MEMORY] == "32g"
    written = config(trace(etl(64), extra=[killed]))
    assert (written[OVERHEAD], MEMORY in written) == ("3328m", False)


def test_garbage_collection_in_a_nearly_empty_heap_stops_no_cut():
    assert config(trace(etl(64, gc=0.3)))[MEMORY] == config(trace(etl(64)))[MEMORY] != "16g"


def test_partitions_rise_for_a_large_or_spilling_shuffle_and_fall_for_a_tiny_one():
    def partitions(adaptive="true", **step):
        written = config(
            trace([Step(64, read=MIB), Step(200, **step)], settings={"spark.sql.adaptive.enabled": adaptive})
        )
        assert written.get(MEMORY, "3g") == "3g"
        return int(written[PARTITIONS])

    assert partitions(shuffled=GIB) == 1600
    assert partitions(shuffled=100 * MIB, spilled=100 * MIB, execution=400 * MIB) == 416
    assert partitions("false", shuffled=1024, seconds=0.05) == 64
    assert partitions("false", shuffled=1024, seconds=20) == partitions(shuffled=1024, seconds=0.05) == 200


def test_caps_give_smaller_executors_with_the_same_memory_for_each_core():
    run = trace(etl(64, heap=12 * GIB))
    written = config(run, caps=exports.Caps(memory=10 * GIB))
    assert (written[COUNT], written[CORES], written[MEMORY], written[OVERHEAD]) == (
        "16",
        "2",
        "8602m",
        "1638m",
    )
    assert config(run, caps=exports.Caps(cpu_cores=1))[COUNT] == "32"
    with pytest.raises(exports.ExportError, match=r"5\.6 GiB"):
        config(run, caps=exports.Caps(memory=4 * GIB))


def test_a_clusters_memory_bounds_the_executors(owner):
    store(owner, run := trace(etl(64)))
    result = ask(owner, with_changes(run, {"cluster_memory": 40 * GIB}))
    assert (result.executors.count.recommended, result.runtime_s.p50) == (2, pytest.approx(190, rel=0.02))


def test_one_config_is_not_written_for_two_jobs():
    runs = [trace(etl(), name=name) for name in ("load 2024-05-13", "load 2024-05-14", "train")]
    answers = [(run, estimate(run)) for run in runs]
    assert COUNT in exports.render_all("spark", answers[:2]).text
    with pytest.raises(exports.ExportError, match="several applications"):
        exports.render_all("spark", answers)


_STEPS = some.builds(
    Step,
    tasks=some.integers(1, 80),
    seconds=some.floats(0.1, 100),
    read=some.integers(MIB, GIB),
    shuffled=some.integers(0, GIB),
    spilled=some.sampled_from([0, 0, 0, GIB]),
    heap=some.sampled_from([0, GIB, 4 * GIB]),
    follows=some.booleans(),
)


@settings(max_examples=25)
@given(some.lists(_STEPS, min_size=1, max_size=4), some.integers(1, 12))
def test_more_input_never_gets_less_and_more_executors_never_take_longer(steps, count):
    run = trace(steps, executors=count)
    results = [estimate(run, input_bytes=int(run.metadata["input_bytes"] * each)) for each in (1, 1.5, 3, 50)]
    for smaller, larger in pairwise(results):
        assert larger.runtime_s.p50 >= 0.995 * smaller.runtime_s.p50
        for name in ("count", "memory", "shuffle_partitions"):
            less, more = (getattr(each.executors, name) for each in (smaller, larger))
            if name != "memory" or smaller.executors.count.recommended == larger.executors.count.recommended:
                assert (more.recommended or more.requested) >= (less.recommended or less.requested), name
    assert all(
        (each.recommended or each.requested) >= each.requested
        for each in results[-1].executors.settings.values()
    )
    for fewer, more in pairwise(results[0].executors.choices):
        assert all(a >= b for a, b in zip(astuple(fewer.runtime_s), astuple(more.runtime_s), strict=True))
        assert more.runtime_s.p50 >= 0.995 * longest_chain(run, results[0])
    assert results[0].as_recommended.runtime_s.p50 <= 1.03 * results[0].runtime_s.p50


def test_a_large_run_of_the_named_job_stops_a_cut_however_many_small_ones_follow(owner):
    def named(number, steps):
        run = with_typed(trace(steps, run_id=f"application_1_{number}"), {"workflow": "nightly"})
        return replace(run, started_at=run.started_at + number)

    small = [named(number, etl()) for number in range(1, 16)]
    store(owner, named(0, etl(64, heap=8 * GIB)), *small)
    sized = ask(owner, small[-1]).executors
    assert (sized.count.recommended, sized.memory.recommended) == (8, 12 * GIB)


def test_strangers_and_snapshots_lower_nothing_and_spoil_no_own_run(owner, outsider):
    run = trace(etl(64))
    store(
        owner,
        *[trace(etl(64, seconds=10 + number / 10), run_id=f"application_1_{number}") for number in range(12)],
    )
    alone = ask(owner, with_changes(run, {"executors": 2}))
    publish_snapshot()

    after, row = ask(owner, with_changes(run, {"executors": 2})), ask(owner, run).executors.choices[0]
    assert (row.count, after.executors.count.recommended, after.warnings) == (2, 2, [])
    assert alone.runtime_s == after.runtime_s == row.runtime_s
    assert after.runtime_s.p50 == pytest.approx(30 + 2 * 8 * 10.5, rel=0.05)
    assert not any(each.recommended for each in ask(outsider, run).executors.settings.values())


def test_a_log_without_executors_is_told_what_it_lacks():
    assert "ExecutorAdded" in " ".join(estimate(replace(trace(etl()), executors=None)).warnings)
