from datetime import timedelta

from django.core.files.storage import default_storage
from django.utils import timezone

from tests.people import work_off_queues
from tests.plans import run, task
from tracehub.estimates import batches
from tracehub.estimates.batches import tidy_batches
from tracehub.estimates.models import EstimateBatch


def submit(person, *plans):
    response = person.send("POST", "estimate-batches/", {"plans": plans})
    assert response.status_code == 202
    work_off_queues()
    return f"estimate-batches/{response.json()['id']}/"


def test_a_batch_answers_in_order_with_a_refusal_in_a_bad_plans_place(owner):
    owner.upload(run())
    plans = [run("a"), run("bad", tasks=[task("x", "x")]), 7, run("b", names=("other",))]
    first, cyclic, nonsense, last = owner.get(submit(owner, *plans))["results"]
    assert [first, last] == [owner.estimate(plans[0]), owner.estimate(plans[-1])]
    assert cyclic["run_id"] == "bad"
    assert "cycle" in cyclic["error"]
    assert nonsense["error"]


def test_an_empty_batch_has_no_results(owner):
    assert owner.get(submit(owner))["results"] == []


def test_a_batch_is_its_workspaces_alone_and_expires(owner, outsider):
    route = submit(owner, run())
    assert outsider.send("GET", route).status_code == 404
    EstimateBatch.objects.update(created_at=timezone.now() - timedelta(hours=2))
    tidy_batches()
    assert owner.send("GET", route).status_code == 404
    assert default_storage.listdir("batches")[1] == []


def test_a_bad_single_plan_is_refused_with_cause_and_place(owner):
    response = owner.send("POST", "estimates/", run(tasks=[task("a"), task("b", "c")]))
    assert (response.status_code, response.json()["place"]) == (400, "tasks[1].parents[0]")
    assert owner.send("POST", "estimates/", b'{"tasks": [').status_code == 400


def test_large_plans_are_answered_a_few_at_a_time_up_to_a_limit_of_tasks(owner, monkeypatch):
    monkeypatch.setattr(batches, "_BYTES_AT_A_TIME", 100)
    monkeypatch.setattr(batches, "MAX_TASKS", 6)
    assert [each["run_id"] for each in owner.get(submit(owner, run("a"), run("b")))["results"]] == ["a", "b"]
    too_many = owner.get(submit(owner, run(), run(), run()))
    assert (too_many["status"], too_many["results"]) == ("failed", None)
    assert "6 tasks" in too_many["error"]
