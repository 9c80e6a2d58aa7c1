"""The command, Python, REST and the page, all on one hub: laws 8 and 9."""

import json
import re

import msgspec
import pytest
from msgspec.structs import replace

from tests.frontend.reading import Visitor, dropped
from tests.laws.checks import figures, store
from tests.laws.pipelines import GENEROUS, Pipeline, plan_of, toy_run, with_metadata, with_tasks
from tests.people import work_off_queues
from tracehub.client import Client
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.pseudonyms import PSEUDONYM
from tracehub.workflow.request import EstimateRequest
from tracehub.workflow.types import Task


@pytest.fixture(autouse=True)
def logged_in(live_server, owner, home, monkeypatch):
    monkeypatch.setenv("TRACEHUB_URL", live_server.url)
    monkeypatch.setenv("TRACEHUB_TOKEN", owner.token)


def test_a_report_beside_a_test_run_never_advises_less_than_the_run_used(owner, tracehub, write):
    store(owner, toy_run(Pipeline(1)))

    (report,) = tracehub("report", write([Pipeline(1).run(1)]), "--json").records

    for task in report["tasks"]:
        assert task["memory"]["used"] <= task["memory"]["recommended"] < task["memory"]["requested"]
        assert task["runtime_s"]["used"] <= task["runtime_s"]["recommended"]


@pytest.mark.parametrize("before", [toy_run(Pipeline(1)), Pipeline(1).run(0, size=0.1, samples=8)])
def test_a_run_is_not_called_worse_than_a_test_run_or_a_far_smaller_one(owner, tracehub, write, before):
    store(owner, before)

    (report,) = tracehub("report", write([Pipeline(1).run(1, size=3)]), "--json").records

    assert not report["regressions"]
    assert not report["unusual"]


def test_a_test_run_is_compared_with_other_test_runs(owner, tracehub, write):
    store(owner, toy_run(Pipeline(1)))
    heavy = toy_run(Pipeline(1), 1)
    heavy.tasks[1].measured.memory_peak = [4 * 2**30] * heavy.tasks[1].instances

    (report,) = tracehub("report", write([heavy]), "--json").records

    assert [each["kind"] for each in report["regressions"]] == ["task_memory"]


def test_the_page_and_the_command_give_one_config_for_a_run_that_ignored_a_failure(owner, tracehub, write):
    run = Pipeline(1).run()
    run.tasks[3].measured.outcome[1] = "failed"
    store(owner, run)

    config = page_of(owner, run)("config")

    assert config == tracehub("estimate", write([run]), "--as", "nextflow").stdout
    assert "ignores its failures" in config


def test_the_command_python_and_rest_give_the_same_figures(owner, tracehub, write):
    store(owner, Pipeline(1).run())
    plan = Pipeline(1).plan(size=2, samples=12)

    with Client() as client:
        from_python = msgspec.to_builtins(client.estimate(plan))

    assert tracehub("estimate", write([plan]), "--json").records == [from_python] == [owner.estimate(plan)]


def page_of(person, *files, **choices):
    """Presses a download button of the Estimate page, with the files dropped and the choices made."""
    visitor = Visitor(person)
    form = visitor.post(
        "/estimate/", dropped({f"{number}.json": each for number, each in enumerate(files)})
    ).hidden
    return lambda what: visitor.post("/estimate/", form | choices | {"download": what}).html


def test_a_run_at_hand_gives_one_answer_by_every_door_and_the_same_once_it_is_stored(owner, tracehub, write):
    run = Pipeline(1).run()
    with Client() as client:
        from_python = msgspec.to_builtins(client.estimate(run, use_outcomes=True))
    batch = owner.send("POST", "estimate-batches/?use_outcomes=true", {"plans": [run]}).json()
    work_off_queues()

    answers = [
        tracehub("estimate", write([run]), "--json").records[0],
        json.loads(page_of(owner, run)("estimate")),
        owner.send("POST", "estimates/?use_outcomes=true", run).json(),
        owner.estimate(EstimateRequest.of(run, past_runs=[run, Pipeline(2).run()])),
        owner.get(f"estimate-batches/{batch['id']}/")["results"][0],
    ]

    assert answers == [from_python] * len(answers)
    assert {task["evidence"] for task in from_python["tasks"]} == {"own"}
    assert owner.traces() == []
    assert owner.estimate(run)["runtime_s"] is None
    store(owner, run)
    for stored in (owner.estimate(run), tracehub("estimate", write([run]), "--json").records[0]):
        assert figures(msgspec.convert(stored, Estimate)) == pytest.approx(
            figures(msgspec.convert(from_python, Estimate))
        )


@pytest.mark.parametrize(
    ("options", "choices"),
    [
        ([], {}),
        (["--plan-only"], {"plan_only": "on"}),
        (["--meta", "input_bytes=40GB", "--max-memory", "20GB"], {"input_bytes": "40GB", "memory": "20GB"}),
    ],
)
def test_dropped_runs_give_the_commands_config_to_the_byte(owner, tracehub, write, options, choices):
    runs = [Pipeline(1).run(0), Pipeline(1).run(1, size=0.02), toy_run(Pipeline(1), 2)]
    runs[0].tasks[3].measured.outcome[1] = "failed"

    config = page_of(owner, *runs, **choices)("config")

    assert config == tracehub("estimate", write(runs), "--as", "nextflow", *options).stdout
    assert ("withName" in config) == ("--plan-only" not in options)


def test_the_order_of_a_plans_settings_changes_no_answer(owner):
    settings = {"samples": 8, "input_bytes": 4e10, "colour": "red", "aligner": "new"}

    first, second = (
        owner.estimate({"tasks": [{"id": "a"}], "metadata": dict(each)})
        for each in (settings.items(), reversed(settings.items()))
    )

    assert first == second


def test_figures_of_tasks_that_cannot_be_told_apart_say_so(owner, outsider):
    run = Pipeline(1).run()
    without_edges = replace(with_tasks(run, parents=[]), run_id="bare", edges_known=False)
    without_edges = with_tasks(without_edges, input_bytes=None)
    store(owner, without_edges)

    def is_warned(person):
        return any("a group's" in each for each in person.estimate(plan_of(without_edges))["warnings"])

    assert is_warned(outsider)
    assert not is_warned(owner)


def test_the_tables_show_warnings_evidence_kept_requests_and_totals(owner, tracehub, write):
    run = Pipeline(1).run()
    plan = with_metadata(plan_of(run), genome="never-seen")
    plan.tasks.append(Task("NEW", [plan.tasks[-1].id], requested=GENEROUS))
    warnings = tracehub("estimate", write([plan, run]), "--json").records[0]["warnings"]

    table = tracehub("estimate", write([plan, run])).stdout
    page = Visitor(owner).post("/estimate/", dropped({"plan.json": plan, "run.json": run})).text

    assert len(warnings) >= 2
    for words in (*warnings, "evidence: own", "evidence: none", "64 GiB kept", "Core-hours", "GiB-hours"):
        assert words in " ".join(table.split())
    for words in (*warnings, "your runs", "no evidence", "64 GiB kept", "Core-hours", "GiB-hours"):
        assert words in page


def test_a_pages_warnings_call_tasks_what_its_table_does(owner):
    pk = owner.upload(Pipeline(1).run())["trace_ids"][0]

    page = Visitor(owner).get(f"/estimate/{pk}/?input_bytes=9TB")

    name = re.search(r"kept for (\w+),", page.text)[1]
    assert len(name) == 6
    assert page.text.count(name) > 1
    assert not PSEUDONYM.search(re.search(r'aria-label="Warnings">.*?</ul>', page.html)[0])


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_report_compares_a_run_with_the_others_and_not_with_itself(owner, tracehub, write, is_stored):
    heavy = Pipeline(1).run(1, memory=2.5)
    store(owner, Pipeline(1).run(0), *[heavy] * is_stored)

    (report,) = tracehub("report", write([heavy]), "--json").records

    assert [each["measure"] for each in report["unusual"]] == ["memory"] * len(heavy.tasks)
    assert all(task["memory"]["used"] <= task["memory"]["recommended"] for task in report["tasks"])
    if is_stored:
        pk = owner.upload(heavy)["trace_ids"][0]
        assert f"{len(heavy.tasks)} figures are unusual" in Visitor(owner).get(f"/traces/{pk}/").text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"past_runs": [{"tasks": [{"id": "a"}]}] * 101}, "100"),
        ({"past_runs": [{"tasks": [{"id": "a", "parents": ["a"]}]}]}, "past_runs[0]"),
        ({"past_runs": [{"tasks": [{"id": "a", "runtime_s": "long"}]}]}, "past_runs[0]"),
        ({"original_metadata": {"input_bytes": "much"}}, "input_bytes"),
    ],
)
def test_a_fault_in_what_comes_with_a_plan_is_refused_with_its_place(owner, fields, words):
    response = owner.send("POST", "estimates/", {"tasks": [{"id": "a"}]} | fields)

    assert response.status_code == 400
    assert words in response.content.decode()
