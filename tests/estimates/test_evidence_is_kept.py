"""A process keeps the evidence that it has read, and no answer is the older for it."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from tests.people import trace_queries
from tests.plans import run, runs, task
from tracehub.core.models import RevisionToken
from tracehub.core.revision import advance_revision, current_revision, tidy_revision
from tracehub.estimates.evidence import cache
from tracehub.traces import changes
from tracehub.traces.models import Trace


def reads_traces(person, plan):
    with trace_queries() as queries:
        person.estimate(plan)
    return bool(queries)


def in_another_thread(work):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
        pool.submit(lambda: connection.close()).result()


def test_a_plan_asked_about_again_reads_no_trace_and_gets_the_same_answer(owner):
    owner.upload(*runs(3))
    first = owner.estimate(run())
    assert not reads_traces(owner, run())
    assert owner.estimate(run()) == first


def test_one_workspaces_private_evidence_does_not_answer_another(owner, outsider):
    owner.upload(run(), options="visibility=private")
    assert owner.estimate(run())["runtime_s"]
    assert outsider.estimate(run())["runtime_s"] is None


def test_a_new_run_and_an_advanced_one_count_at_once(owner):
    owner.upload(run("a"))
    assert owner.estimate(run())["basis"] == "1 of your own runs"
    owner.upload(run("b"), run("c", None, status="running"))
    assert owner.estimate(run())["basis"] == "2 of your own runs"
    owner.upload(run("c"))
    assert owner.estimate(run())["basis"] == "3 of your own runs"


@pytest.mark.parametrize(
    "change",
    [
        changes.withdraw,
        lambda traces: changes.set_visibility(traces, "private"),
        lambda traces: changes.quarantine(traces, reason="nonsense"),
        lambda traces: changes.enrich(traces, {"workflow": "another"}),
    ],
    ids=["withdrawn", "private", "quarantined", "renamed"],
)
def test_a_trace_that_no_longer_matches_leaves_the_next_answer(owner, outsider, change):
    plan = run(metadata={"workflow": "rnaseq"})
    owner.upload(plan)
    assert outsider.estimate(plan)["runtime_s"]
    in_another_thread(lambda: change(Trace.objects.all()))
    assert outsider.estimate(plan)["runtime_s"] is None


def test_a_tool_is_recognized_as_soon_as_it_is_named(owner, outsider):
    plan = {"tasks": [{"id": "a", "tool": outsider.workspace.pseudonymizer.tool_id("BWA")}]}
    owner.upload(run())
    assert outsider.estimate(plan)["tasks"][0]["evidence"] is None
    owner.upload(run("b", tasks=[task("x", tool="BWA")]), options="tool_names=true")
    assert outsider.estimate(plan)["tasks"][0]["evidence"] == "tool"


def test_evidence_past_the_limit_of_memory_is_dropped(owner, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1000)
    owner.upload(*runs(3))
    owner.estimate(run())
    assert reads_traces(owner, run())


def fanning_out(instances):
    plan = run()
    plan["tasks"][0] = {"id": "trim", "instances": instances, "input_bytes": [1e9] * instances}
    return plan


@pytest.mark.parametrize(
    "nth_plan",
    [
        lambda n: fanning_out(2 + n),
        lambda n: fanning_out(5000 + n),
        lambda n: run(metadata={f"key_{n}_{each}": 1 for each in range(60)}),
    ],
    ids=["small", "wide", "new-keys"],
)
def test_what_is_kept_for_ever_new_plans_counts_towards_the_limit(owner, nth_plan):
    owner.upload(run())
    owner.estimate(nth_plan(0))
    advance_revision()
    meter = cache.current_cache().meter
    tracemalloc.start()
    try:
        for n in range(1, 9):
            owner.estimate(nth_plan(n))
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
        advance_revision()
        cache.current_cache()
        gc.collect()
        held -= tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held <= 25 * meter.packed_bytes


def test_the_revision_never_returns_to_an_earlier_value(transactional_db):
    seen = []
    for step in (tidy_revision, advance_revision, lambda: in_another_thread(advance_revision), tidy_revision):
        step()
        seen.append(current_revision())
    assert len({None, *seen}) == 5
    assert RevisionToken.objects.count() == 1


def test_a_change_that_is_rolled_back_leaves_the_revision(transactional_db):
    advance_revision()
    before = current_revision()
    with transaction.atomic():
        advance_revision()
        transaction.set_rollback(True)
    assert current_revision() == before
