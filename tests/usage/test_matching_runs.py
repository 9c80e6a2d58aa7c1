import pytest

from tests.asking import answers, own, stored
from tests.usage.making import GB, HEAVY, LIGHT, MIDDLING, chain, scaled, task
from tracehub.estimates.learned.models import Models
from tracehub.estimates.methods.inputs import Evidence
from tracehub.workflow.types import Measured, Workflow

PLAN = chain(None, None, None)


def numbered(*usages, **more):
    return chain(*usages, positional_ids=True, **more)


def ask_all(plans, model=None, evidence=None):
    return [each.tasks for each in answers(plans, evidence, model and Models(None, model), trained_at=0)]


def ask(plan, model=None, evidence=None):
    return ask_all([plan], model, evidence)[0]


def test_the_first_run_gives_quantities_but_no_class():
    answer = ask(PLAN, evidence=own(chain(LIGHT, MIDDLING, HEAVY)))[2]
    assert (answer.cpu.expected, answer.memory.expected, answer.runtime_s.p50) == HEAVY
    assert answer.runtime_s.p10 < 1000 < answer.runtime_s.p90
    assert answer.cpu.resource_class is answer.cpu.probabilities is None


def test_a_span_stands_in_for_instances_that_were_not_timed():
    run = Workflow(tasks=[task("one", runtime_s=300.0), task("many", instances=5, runtime_s=300.0)])
    one, many = ask(run, evidence=own(run))
    assert many.runtime_s.p50 <= one.runtime_s.p50 == 300 < many.runtime_s.recommended


def test_the_interval_narrows_as_runs_agree():
    one, ten = (
        ask(PLAN, evidence=own(*[chain(HEAVY, HEAVY, HEAVY)] * count))[0].runtime_s for count in (1, 10)
    )
    assert one.p10 < ten.p10 < ten.p90 < one.p90


@pytest.mark.parametrize("by_name", [True, False])
def test_one_private_run_outweighs_the_snapshot_and_other_accounts(model, by_name):
    others = [stored(chain(LIGHT, MIDDLING, LIGHT), account) for account in (1, 2, 3)]
    for shared in ([], others):
        middle = ask(PLAN, model, own(chain(LIGHT, HEAVY, LIGHT), by_name=by_name, shared=shared))[1]
        assert (middle.cpu.resource_class, middle.cpu.expected, middle.runtime_s.p50) == ("high", 12, 1000)


def test_runs_that_the_network_learned_from_do_not_count_twice(model):
    plan, run = numbered(None, None, None), numbered(HEAVY, HEAVY, HEAVY)
    alone = ask(plan, model)[1]
    learned, new = (
        ask(plan, model, Evidence(shared=[stored(run, 1, pooled_at=pooled_at)] * 5))[1]
        for pooled_at in (-1, 1)
    )
    assert learned.cpu.probabilities == alone.cpu.probabilities
    assert (learned.cpu.resource_class, new.cpu.resource_class) == ("medium", "high")


def test_a_flood_from_one_account_does_not_outvote_three_honest_ones(model):
    honest = [stored(chain(*[scaled(MIDDLING, 1 + account / 50)] * 3), account) for account in (1, 2, 3)]
    flood = [stored(chain(HEAVY, HEAVY, HEAVY), account=9)] * 1000
    before, after = (ask(PLAN, model, Evidence(shared=shared))[1] for shared in (honest, flood + honest))
    assert after.runtime_s.p50 == pytest.approx(before.runtime_s.p50, 0.02)
    assert after.runtime_s.p90 == pytest.approx(before.runtime_s.p90, 0.1)
    assert after.memory.resource_class == "medium"


def test_a_run_that_began_like_the_one_heavy_run_is_given_room_for_it():
    evidence = own(*[chain(LIGHT, MIDDLING, LIGHT)] * 4, chain(HEAVY, MIDDLING, HEAVY))
    last = ask(chain(HEAVY, None, None, status="running"), evidence=evidence)[2]
    assert last.runtime_s.p50 > 2 * LIGHT[2]
    assert last.memory.recommended >= HEAVY[1]
    assert last.runtime_s.recommended >= HEAVY[2]


def test_a_slow_start_lengthens_the_rest():
    slow = (1.5, 2 * GB, 300)
    last = ask(chain(slow, slow, None, status="running"), evidence=own(chain(*[MIDDLING] * 3)))[2]
    assert 150 < last.runtime_s.p50 < 300


def test_runtime_follows_the_input_as_it_did_before():
    def run(size):
        return Workflow(tasks=[task("a", usage=(1, GB, 50 * size), input_bytes=[size * GB])])

    (answer,) = ask(run(16), evidence=own(run(1), run(2), run(4)))
    assert (answer.runtime_s.p50, answer.memory.expected) == pytest.approx((800, GB), 0.07)


def test_an_execution_repeated_by_resumed_runs_counts_once():
    def run(execution, seconds):
        return Workflow(tasks=[task("a", measured=Measured(runtime_s=[seconds], execution_id=[execution]))])

    evidence = own(*[run("x", 900.0)] * 3, run("y", 100.0), run("z", 100.0))
    assert ask(run("new", 1.0), evidence=evidence)[0].runtime_s.p50 == 100


def test_a_network_that_learned_from_most_runs_is_not_outvoted_by_a_new_one(model):
    plan, light = numbered(HEAVY, MIDDLING, None, status="running"), numbered(LIGHT, MIDDLING, LIGHT)

    def last_class(learned, new):
        runs = [stored(light, pooled_at=1)] * new + [stored(light, pooled_at=-1)] * learned
        return ask(plan, model, Evidence(own=runs))[2].cpu.resource_class

    assert (last_class(5, 1), last_class(0, 3)) == ("high", "low")


def test_a_task_without_sizes_of_its_own_follows_the_input_of_the_whole_run():
    def run(seconds, **metadata):
        return chain((1, GB, seconds), metadata=metadata)

    evidence = own(run(4000, input_bytes=40 * GB), run(2000, input_bytes=20 * GB), run(500))
    plans = [chain(None, metadata={"input_bytes": size * GB}) for size in (80, 20, 80)]
    larger, smaller, again = (tasks[0].runtime_s for tasks in ask_all(plans, None, evidence))
    assert (larger.p50, smaller.p50) == pytest.approx((8000, 2000), 0.15)
    assert larger.p90 > 8000
    assert again == larger


def test_plans_that_share_evidence_are_answered_as_if_each_came_alone(model):
    runs = [chain(LIGHT, scaled(MIDDLING, 1 + at), HEAVY) for at in range(4)]
    larger = chain(None, None, None, metadata={"input_bytes": GB})
    plans = [runs[0], larger, chain(HEAVY, None, None, status="running"), runs[1]]
    shared = own(*runs)
    alone = [ask(plan, model, own(*runs)) for plan in plans]
    assert ask_all(plans, model, shared) == [ask(plan, model, shared) for plan in plans] == alone
