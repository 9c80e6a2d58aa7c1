import itertools
import json
from pathlib import Path

import msgspec
import pytest

from tests.frontend.reading import Visitor
from tests.groovy import run_groovy
from tests.plans import GIB
from tracehub import exports
from tracehub.accounts import large_requests
from tracehub.workflow.by_name import WorkflowEstimate

NAME = "example/counts"
# Seconds and GiB for each instance.
NEEDS = {"TRIM": (600, 1), "STAR": (3600, 20), "RSEM": (3600, 12), "SORT": (300, 2), "REPORT": (60, 1)}
SIZE = {"samples": 8, "input_bytes": 16 * GIB}


def lab_run(run_id, tools=("TRIM", "STAR", "SORT", "REPORT"), scope="SECRET:", samples=8, gib=16, **counts):
    """A chain in which all but the last task run for each sample, side by side."""
    tasks, start = [], 0
    for number, tool in enumerate(tools):
        seconds, memory = NEEDS.get(tool, (1, 1))
        count = counts.get(tool, 1 if tool == "REPORT" else samples)
        columns = {
            "start_offset_s": start,
            "runtime_s": seconds,
            "cpu_mean_cores": 2,
            "memory_peak": memory * GIB,
        }
        tasks.append(
            {
                "id": f"{scope}STEP{number}:{tool}" if scope else tool,
                "parents": [each["id"] for each in tasks[-1:]],
                "instances": count,
                "tool": tool,
                "requested": {"cpu_cores": 8, "memory": 64 * GIB, "runtime_s": 86_400},
                "measured": {name: [value] * count for name, value in columns.items()},
            }
        )
        start += seconds
    metadata = {"workflow": NAME, "samples": samples, "input_bytes": gib * GIB, "project": "SECRET"}
    return {"engine": "nextflow", "run_id": run_id, "runtime_s": start, "metadata": metadata, "tasks": tasks}


@pytest.fixture
def share(person):
    numbers = itertools.count()

    def upload(*runs, options="tool_names=true"):
        lab = person(f"lab{next(numbers)}")
        assert lab.upload(*runs, options=options)["accepted"] == len(runs)
        return lab

    return upload


@pytest.fixture
def labs(share):
    return [share(lab_run("star"), lab_run("rsem", ("TRIM", "RSEM", "SORT", "REPORT"))) for _ in range(3)]


def send(asker, name=NAME, **metadata):
    return asker.send("POST", "workflow-estimates/", {"metadata": {"workflow": name} | SIZE | metadata})


def ask(asker, **metadata):
    response = send(asker, **metadata)
    assert response.status_code == 200, response.content
    return msgspec.json.decode(response.content, type=WorkflowEstimate)


def config(estimate):
    return exports.render("nextflow", estimate.plan, estimate).text


def test_a_newcomer_gets_totals_of_one_branch_and_a_config_for_both(labs, outsider):
    estimate = ask(outsider)

    assert estimate.runtime_s.p50 == pytest.approx(4560, rel=0.25)
    assert estimate.core_hours.p50 == pytest.approx(8 * 2 * 4500 / 3600, rel=0.4)
    assert len({"STAR", "RSEM"} & {task.id for task in estimate.tasks}) == 1
    assert all(f"withName: '.*:{tool}'" in config(estimate) for tool in NEEDS)


def test_the_plan_follows_the_askers_size(labs, outsider):
    small, large = (ask(outsider, samples=count, input_bytes=2 * count * GIB) for count in (4, 40))

    assert [task.instances for task in large.plan.tasks] == [40, 40, 40, 1]
    assert large.core_hours.p50 == pytest.approx(10 * small.core_hours.p50, rel=0.1)
    assert large.runtime_s.p50 >= small.runtime_s.p50


def test_a_size_that_was_not_given_is_named_and_sets_no_time_limit(labs, outsider):
    estimate = outsider.send("POST", "workflow-estimates/", {"metadata": {"workflow": NAME}}).json()

    assert any("Give your own input_bytes and samples" in warning for warning in estimate["warnings"])
    assert {task["runtime_s"]["recommended"] for task in estimate["tasks"]} == {None}


def test_no_name_pseudonym_or_request_of_another_workspace_is_shown(share, outsider):
    lab = share(lab_run("a"), options="tool_names=true&task_names=true")
    response = send(outsider)

    assert b"SECRET" not in response.content
    for task in lab_run("a")["tasks"]:
        assert lab.workspace.pseudonymizer.task_id(task["id"]).encode() not in response.content
    assert not any("requested" in task for task in response.json()["plan"]["tasks"])


def test_one_other_account_gives_figures_and_cuts_nothing(share, outsider):
    share(lab_run("a"))
    estimate = ask(outsider)

    assert estimate.runtime_s
    assert "withName" not in config(estimate)


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [
        (lab_run("a"), "visibility=private&tool_names=true", "knows no workflow"),
        (lab_run("a"), "", "names its tools"),
        (lab_run("a", gib=0.1), "tool_names=true", "of real size"),
        (lab_run("a") | {"status": "failed"}, "tool_names=true", "successful"),
    ],
)
def test_private_nameless_test_sized_and_failed_runs_supply_no_plan(share, outsider, run, options, message):
    share(run, options=options)

    assert message in send(outsider).json()["error"]
    assert outsider.get("workflows/")["results"] == []


@pytest.mark.parametrize("typed", ["counts", "example/cuonts", "https://example.org/example/counts/"])
def test_an_unknown_name_is_answered_with_the_near_ones(share, outsider, typed):
    share(lab_run("a"))
    response = send(outsider, typed)

    assert response.status_code == 400
    assert f"Did you mean: {NAME}?" in response.json()["error"]


@pytest.mark.parametrize("body", [{}, {"metadata": {}}, {"metadata": {"workflow": NAME, "samples": 0}}, b"["])
def test_a_bad_request_is_refused(labs, outsider, body):
    assert outsider.send("POST", "workflow-estimates/", body).status_code == 400


@pytest.mark.parametrize(
    "odd",
    [
        {"STAR": 400},
        {"STAR": 1},
        {"tools": ("TRIM", "REPORT")},
        {"tools": ("TRIM", "STAR", "RSEM", "STAR", "STAR", "SORT", "REPORT")},
    ],
)
def test_one_account_with_many_odd_runs_does_not_choose_the_plan(share, outsider, odd):
    share(*(lab_run(f"odd-{number}", **odd) for number in range(8)))
    for _ in range(3):
        share(lab_run("usual"))

    tasks = [(task.id, task.instances) for task in ask(outsider).plan.tasks]
    assert tasks == [("TRIM", 8), ("STAR", 8), ("SORT", 8), ("REPORT", 1)]


def test_the_workspaces_own_run_comes_first_with_its_names_and_requests(labs, share):
    mine = share(lab_run("mine", ("TRIM", "STAR", "REPORT")), options="visibility=private&task_names=true")
    estimate = ask(mine)

    assert [task.id for task in estimate.tasks] == [
        "SECRET:STEP0:TRIM",
        "SECRET:STEP1:STAR",
        "SECRET:STEP2:REPORT",
    ]
    assert {task.evidence for task in estimate.tasks} == {"own"}
    assert estimate.plan.tasks[0].requested.cpu_cores == 8
    assert "withName: '.*:STAR'" in config(estimate)


def test_an_own_test_run_gives_way_to_real_shared_ones(labs, share):
    assert len(ask(share(lab_run("toy", ("TRIM", "REPORT"), gib=0.1))).tasks) == 4


def test_own_runs_without_names_give_a_runtime_and_say_why_there_is_no_config(share):
    mine = share(lab_run("mine"), options="")
    estimate = ask(mine)

    assert estimate.runtime_s.p50 == pytest.approx(4560, rel=0.1)
    with pytest.raises(exports.ExportError, match="only pseudonyms"):
        config(estimate)
    assert "only pseudonyms" in Visitor(mine).get(f"/estimate/workflow/?workflow={NAME}").text


def test_a_large_plan_from_the_pool_waits_its_turn(labs, outsider, monkeypatch):
    held = []
    monkeypatch.setattr("tracehub.estimates.by_name.LARGE_TASKS", 4)
    monkeypatch.setattr(
        "tracehub.estimates.by_name.one_at_a_time",
        lambda account: held.append(account) or large_requests.one_at_a_time(account),
    )
    ask(outsider)

    assert held == [outsider.user.pk]


def test_the_page_lists_the_workflow_and_gives_the_answer_and_config_of_rest(labs, outsider):
    visitor = Visitor(outsider)
    assert f"{NAME} (nextflow; shared by 3 accounts)" in visitor.get("/estimate/").text
    address = f"/estimate/workflow/?workflow={NAME}&samples=8&input_bytes=16+GiB"

    assert visitor.get(address).hidden["workflow"] == [NAME]
    assert visitor.client.get(f"{address}&download=estimate").json() == send(outsider).json()
    assert visitor.client.get(f"{address}&download=config").getvalue().decode() == config(ask(outsider))
    assert "Did you mean" in visitor.get("/estimate/workflow/?workflow=counts").text


def test_a_selector_reaches_its_tool_in_any_version_and_no_other(share, outsider):
    for _ in range(2):
        run = lab_run("a", ("TRIM", "SORT", "STAR", "SORT", "REPORT"))
        run["tasks"][3]["measured"]["memory_peak"] = [9 * GIB] * 8
        share(run)
    others = {
        "NEW:STAR_TWO_PASS": {"original": "STAR"},
        "NEW:SUPERSTAR": {},
        "NEW:STAR:INDEX": {},
        "NEW:RENAMED": {"original": "SORT"},
    }
    sized = {"NEW:ALIGN:STAR": {}, "NEW:SORT": {}, "NEW:QC:TRIM": {"original": "CUTTER"}}
    case = {"config": config(ask(outsider)), "processes": sized | others}
    script = Path(__file__).parents[1] / "exports/evaluate_config.groovy"
    got = json.loads(run_groovy(script, input=json.dumps({"case": case})))["case"]

    assert {name for name, process in got.items() if process["selectors"]} == sized.keys()
    first, retry = got["NEW:ALIGN:STAR"]["memory"][:2]
    assert 20 * 1024 <= first < 64 * 1024 <= retry
    assert got["NEW:SORT"]["memory"][0] >= 9 * 1024


def test_a_process_of_the_entry_workflow_is_selected_by_its_bare_name(share, outsider):
    for _ in range(2):
        share(lab_run("a", scope=""))

    assert "withName: 'STAR'" in config(ask(outsider))
