"""Which stored runs answer a plan, before any model exists."""

import pytest

from tests.people import trace_queries
from tests.plans import run, runs, task

NAMES = ("fetch", "trim", "align", "sort", "count", "report")


def p50(person, plan):
    runtime = person.estimate(plan)["runtime_s"]
    return runtime and runtime["p50"]


def test_with_no_evidence_the_answer_says_so_and_invents_no_number(owner):
    answer = owner.estimate(run())
    assert (answer["runtime_s"], answer["cluster"], answer["model_version"], answer["novel"]) == (
        None,
        None,
        None,
        True,
    )
    assert answer["basis"]
    assert [each["memory"]["recommended"] for each in answer["tasks"]] == [None] * 3


def test_the_first_run_is_useful_at_once(owner, outsider):
    owner.upload(run())
    for person in (owner, outsider):
        answer = person.estimate(run("next"))
        assert answer["runtime_s"]["p10"] < answer["runtime_s"]["p50"] == pytest.approx(600, rel=0.05)
        assert (answer["run_id"], answer["next_tasks"]) == ("next", ["trim"])
        assert answer["tasks"][0]["memory"]["class"] is None
        assert answer["tasks"][0]["memory"]["expected"] == pytest.approx(2**30, rel=0.01)
        # One stranger's run sets no request.
        assert bool(answer["tasks"][0]["memory"]["recommended"]) == (person is owner)


def test_own_runs_match_by_name_though_the_plan_has_changed(owner):
    owner.upload(*runs(3, names=NAMES))
    changed = run(names=(*NAMES[::-1], "extra"))
    changed["tasks"][0]["requested"] = {"cpu_cores": 4}
    assert p50(owner, changed) == pytest.approx(600, rel=0.3)


def test_one_task_in_common_informs_that_task_but_not_the_whole(owner):
    owner.upload(run(names=NAMES))
    answer = owner.estimate(run(names=("align", "plot")))
    assert answer["runtime_s"] is None
    assert answer["tasks"][0]["memory"]["recommended"] >= 2**30


def test_workflows_of_different_names_stay_apart(owner):
    owner.upload(
        *runs(3, 400, "a", metadata={"workflow": "quick"}), *runs(3, 9000, "b", metadata={"workflow": "slow"})
    )
    assert p50(owner, run(metadata={"workflow": "quick"})) == pytest.approx(400, rel=0.05)
    assert p50(owner, run(metadata={"workflow": "other"})) is None


def test_positional_names_match_only_the_same_plan(owner):
    owner.upload(run(names=("M1", "M2", "M3")))
    assert p50(owner, run(tasks=[task("M1"), task("M2"), task("M3")])) is None
    assert p50(owner, run(names=("M3", "M1", "M2"))) == pytest.approx(600, rel=0.05)


@pytest.mark.parametrize("fields", [{"status": "failed"}, {"resumed": True}])
def test_a_failed_or_resumed_run_teaches_usage_but_no_runtime(owner, fields):
    owner.upload(run(**fields))
    answer = owner.estimate(run())
    assert answer["runtime_s"] is None
    assert answer["tasks"][0]["memory"]["recommended"] >= 2**30


@pytest.mark.parametrize("fields", [{"engine": "spark"}, {"memory_unit": "machine_percent"}])
def test_engines_and_memory_units_never_meet(owner, fields):
    owner.upload(run(**fields))
    assert owner.estimate(run())["tasks"][0]["memory"]["recommended"] is None


def test_a_private_run_informs_its_workspace_alone(owner, teammate, outsider):
    before = outsider.estimate(run())
    owner.upload(run(), options="visibility=private")
    assert outsider.estimate(run()) == before
    assert p50(teammate, run()) == pytest.approx(600, rel=0.05)


def test_a_withdrawn_run_leaves_the_evidence_at_once(owner, outsider):
    [trace_id] = owner.upload(run())["trace_ids"]
    owner.send("DELETE", f"traces/{trace_id}/")
    assert p50(owner, run()) is p50(outsider, run()) is None


def test_a_tool_that_was_shared_helps_a_first_time_user(owner, outsider):
    owner.upload(run(tasks=[task("mine", tool="FastQC")]), options="tool_names=true")
    plan = {"engine": "snakemake", "tasks": [{"id": "theirs", "tool": "FASTQC"}]}
    assert outsider.estimate(plan)["tasks"][0]["memory"]["expected"] == pytest.approx(2**30, rel=0.01)


def test_a_tools_pseudonym_finds_its_shared_runs_and_no_private_one(owner, outsider):
    owner.upload(run("a", tasks=[task("x", tool="FastQC"), task("y", tool="BWA")]), options="tool_names=true")
    owner.upload(run("b", tasks=[task("z", tool="Hidden")]), options="tool_names=true&visibility=private")
    disguise = outsider.workspace.pseudonymizer.tool_id
    tasks = [{"id": tool, "tool": disguise(tool)} for tool in ("FASTQC", "bwa", "Hidden", "new")]
    answers = outsider.estimate({"tasks": tasks})["tasks"]
    assert [each["evidence"] for each in answers] == ["tool", "tool", None, None]


def test_many_large_runs_are_read_in_no_more_queries_than_a_few(owner):
    def queries_after(count):
        wide = task("wide", instances=600, measured={"memory_peak": [count * 2**30] * 600})
        owner.upload(*runs(count, prefix=count, tasks=[wide]))
        owner.estimate(run())
        with trace_queries() as queries:
            assert owner.estimate(run(tasks=[wide]))["tasks"][0]["memory"]["recommended"] >= count * 2**30
        return len(queries)

    assert queries_after(2) == queries_after(20)


@pytest.mark.parametrize("values", [("quick", "thorough"), (1, 2)])
def test_a_setting_that_changes_only_the_whole_runtime_counts(owner, values):
    for value, seconds in zip(values, (400, 4000), strict=True):
        owner.upload(*runs(3, seconds, value, metadata={"mode": value}))
    assert [p50(owner, run(metadata={"mode": value})) for value in values] == pytest.approx(
        [400, 4000], rel=0.05
    )
