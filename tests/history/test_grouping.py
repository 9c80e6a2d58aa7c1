import random

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from tests.curation.curating import post
from tests.history.nightly import STEPS, history, job, listed, night, nights, run_counts, work_off
from tracehub.accounts.workspaces import delete_workspace
from tracehub.estimates.models import HistoryRun, WorkflowHistory
from tracehub.traces.models import FORMAT_VERSION, Trace, TraceChange

OTHER = ("SALES:LOAD", "SALES:SUM")


def test_a_run_is_listed_as_soon_as_it_is_stored(owner):
    owner.upload(night(0))
    page = owner.get("workflow-histories/")
    assert ([each["run_count"] for each in page["results"]], page["pending"]) == ([1], False)


def test_runs_with_only_pseudonyms_are_grouped_by_their_tasks(owner):
    owner.upload(*nights(2), night(2, steps=(*STEPS, "NIGHTLY:NEW")), night(3, steps=OTHER))
    assert run_counts(owner) == [1, 3]
    assert all(each["title"].startswith("Nextflow workflow ") for each in listed(owner))


def test_a_workflow_of_many_tasks_is_known_with_a_few_of_them_changed(owner):
    def steps(first):
        return tuple(f"rule_{number}x" for number in range(first, first + 600))

    for day, first in enumerate((0, 30, 400)):
        owner.upload(night(day, steps=steps(first)))
        work_off()
    assert run_counts(owner) == [1, 2]


@pytest.mark.parametrize("days", [(0, 1), (1, 0)])
def test_a_run_that_failed_early_belongs_to_its_workflow(owner, days):
    runs = [night(0, steps=STEPS[:1], status="failed"), night(1)]
    for day in days:
        owner.upload(runs[day])
        work_off()
    assert [(each["run_count"], each["failed_runs"]) for each in listed(owner)] == [(2, 1)]


def test_a_name_joins_unlike_runs_and_parts_like_ones(owner):
    owner.upload(
        night(0, metadata={"workflow": "Human"}),
        night(1, steps=OTHER, metadata={"workflow": "human"}),
        night(2, metadata={"workflow": "mouse"}),
    )
    assert {each["name"]: each["run_count"] for each in listed(owner)} == {"human": 2, "mouse": 1}
    assert [each["name"] for each in listed(owner, "workflow=Mouse")] == ["mouse"]


def test_naming_one_run_names_its_workflow_until_the_name_is_removed(owner):
    trace = owner.upload(*nights(3), options="task_names=true")["trace_ids"][0]
    [before] = listed(owner)
    assert before["title"] == "NIGHTLY"
    for name, title in (("exomes", "exomes"), (None, "NIGHTLY")):
        owner.send("PATCH", f"traces/{trace}/", {"metadata": {"workflow": name}})
        assert [(each["id"], each["title"], each["run_count"]) for each in listed(owner)] == [
            (before["id"], title, 3)
        ]


def test_each_users_job_is_a_workflow_of_its_own(owner):
    owner.upload(job(1), job(2), job(3, user="bob"), job(4, name="sort"))
    assert run_counts(owner) == [1, 1, 2]


def test_an_airflow_run_goes_by_its_dag_whatever_its_tasks(owner):
    runs = [(STEPS, "sales"), (OTHER, "sales"), (STEPS, "stock")]
    owner.upload(
        *[night(day, steps=steps, engine="airflow", job_key=dag) for day, (steps, dag) in enumerate(runs)]
    )
    assert run_counts(owner) == [1, 2]


def test_numbered_tasks_are_grouped_by_their_plan(owner):
    stages = ("stage 0", "stage 1")
    owner.upload(*nights(2, steps=stages), night(2, steps=stages, every={"cores": 2}))
    assert run_counts(owner) == [1, 2]


def test_a_running_run_counts_once_when_it_has_ended(owner):
    owner.upload(night(0))
    for length in (1, 2):
        owner.upload(night(1, steps=STEPS[:length], status="running", runtime_s=None))
        assert [run["status"] for run in history(owner)["runs"]] == ["running", "succeeded"]
    owner.upload(night(1))
    found = history(owner)
    assert (found["run_count"], found["usage"]["attempts"]) == (2, 8)


def test_plans_and_quarantined_withdrawn_or_unreadable_traces_are_left_out(owner, staff):
    ids = owner.upload(*nights(4), night(9, status="planned"))["trace_ids"]
    assert run_counts(owner) == [4]
    post(staff, "traces/quarantine/", {"ids": ids[:1], "reason": "Wrong"})
    owner.send("DELETE", f"traces/{ids[1]}/")
    Trace.objects.filter(pk=ids[2]).update(format_version=FORMAT_VERSION + 1, body=b"unheard of")
    assert [run["trace_id"] for run in history(owner)["runs"]] == [ids[3]]
    post(staff, "traces/restore/", {"ids": ids[:1], "reason": "Right"})
    assert history(owner)["usage"]["attempts"] == 8


def test_nothing_stays_of_a_withdrawn_workflow_or_a_deleted_workspace(owner, outsider):
    [trace] = owner.upload(night(0))["trace_ids"]
    outsider.upload(*nights(2))
    work_off()
    owner.send("DELETE", f"traces/{trace}/")
    delete_workspace(outsider.workspace)
    work_off()
    assert [model.objects.count() for model in (WorkflowHistory, HistoryRun, TraceChange)] == [0, 0, 0]


def test_another_workspaces_runs_change_nothing(owner, teammate, outsider):
    named = {"metadata": {"workflow": "exomes"}}
    outsider.upload(*nights(5, every={"seconds": 60}, **named), options="tool_names=true")
    owner.upload(night(7, **named), night(8, **named))
    found = history(teammate)
    assert [run["earlier_runs"] for run in found["runs"]] == [1, 0]
    assert found["runs"][0]["expected_runtime_s"]["p50"] == pytest.approx(4 * 3600, rel=0.02)
    assert listed(outsider, f"trace={found['last_run']['trace_id']}") == []


@pytest.mark.parametrize("seed", range(3))
def test_the_figures_do_not_depend_on_the_order_of_the_uploads(owner, outsider, seed):
    chance = random.Random(seed)
    runs = [
        night(day, align={"seconds": chance.uniform(2000, 9000), "memory": chance.choice([8, 16, 32])})
        for day in range(5)
    ]
    owner.upload(*runs, options="task_names=true")
    for run in chance.sample(runs, len(runs)):
        outsider.upload(run, options="task_names=true")
        history(outsider)

    def figures(found):
        each = [(run["expected_runtime_s"], run["saved"], run["regressions"]) for run in found["runs"]]
        return [found[key] for key in ("usage", "saved", "tasks", "drift", "recent_runtimes_s")], each

    assert figures(history(outsider)) == figures(history(owner))


def test_an_upgrade_gives_stored_traces_their_histories(owner):
    owner.upload(*nights(3))
    executor = MigrationExecutor(connection)
    executor.migrate([("traces", "0005_published_runs")])
    MigrationExecutor(connection).migrate(executor.loader.graph.leaf_nodes())
    assert run_counts(owner) == [3]
