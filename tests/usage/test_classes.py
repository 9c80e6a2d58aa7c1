from math import dist, log

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.usage.making import GB, HEAVY, LIGHT, MIDDLING, ask, chain, scaled, task, train
from tracehub.workflow.types import Measured, Workflow


def running(measured, instances=1):
    return Workflow(
        status="running", tasks=[task("a", instances=instances, measured=measured), task("b", "a")]
    )


def test_three_kinds_of_task_give_their_three_centres():
    _, report = train([chain(HEAVY, LIGHT, MIDDLING)])
    (shown,) = report.facts["class_centres"]
    assert (shown["engine"], shown["memory_unit"]) == ("custom", "bytes")
    assert [shown["cpu"][name]["mean"] for name in ("low", "medium", "high")] == pytest.approx(
        [0.2, 1.5, 12], 1e-5
    )
    assert shown["memory"]["high"]["log_max"] == pytest.approx(log(40 * GB))


@settings(max_examples=30)
@given(cores=st.lists(st.floats(0, 30), min_size=1, max_size=4))
def test_a_finished_tasks_class_follows_from_the_published_centres(trained, cores):
    model, report = trained
    shown = report.facts["class_centres"][0]["cpu"]
    point = [log(max(amount, shown["floor"])) for amount in (sum(cores) / len(cores), max(cores))]
    nearest = min(
        ("low", "medium", "high"), key=lambda c: dist(point, (shown[c]["log_mean"], shown[c]["log_max"]))
    )
    finished = ask(running(Measured(cpu_mean_cores=cores), len(cores)), model)[0]
    assert finished.cpu.resource_class == nearest
    assert finished.cpu.probabilities[nearest] == 1
    assert finished.memory.resource_class is finished.memory.expected is None


def test_memory_is_the_peak_or_else_the_mean():
    measured = Measured(memory_peak=[30.0, None], memory_mean=[1.0, 10.0])
    assert ask(running(measured, 2))[0].memory.expected == 20


def test_a_killed_attempt_does_not_count():
    measured = Measured(runtime_s=[5.0, 80.0], outcome=["out_of_memory", "succeeded"], instance=[0, 0])
    assert ask(running(measured))[0].runtime_s.p10 == 80


def test_engines_and_memory_units_leave_one_anothers_answers_alone():
    mine = [chain(LIGHT, MIDDLING, HEAVY)]
    percent = chain((1, 0.1, 5), (2, 0.5, 5), (3, 9, 5), memory_unit="machine_percent")
    together, report = train([*mine, percent, chain(*[scaled(HEAVY, 9)] * 3, engine="other")])
    assert ask(mine[0], together) == ask(mine[0], train(mine)[0])
    assert len(report.facts["class_centres"]) == 3
    assert 0.1 <= ask(percent, together)[1].memory.expected <= 9


def test_an_engine_without_usage_gets_no_answer(model):
    (answer,) = ask(chain(None, engine="other"), model)
    assert answer.cpu.resource_class is answer.cpu.probabilities is answer.runtime_s.p50 is None


def test_a_resource_that_was_never_measured_gets_no_answer():
    run = Workflow(tasks=[task("a", measured=Measured(cpu_mean_cores=[2.0]))])
    (answer,) = ask(run, train([run])[0])
    assert (answer.cpu.resource_class, answer.cpu.expected) == ("medium", pytest.approx(2, 0.05))
    assert answer.memory.resource_class is answer.memory.expected is answer.runtime_s.p50 is None
