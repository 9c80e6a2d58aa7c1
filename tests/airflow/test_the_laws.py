"""The laws of docs/estimates.md, on synthetic DAG runs as the plugin builds them."""

from random import Random

import msgspec
import pytest
from msgspec.structs import replace

from tests.frontend.reading import Visitor, dropped
from tests.laws.checks import (
    ask,
    assert_all_kept,
    assert_never_less,
    assert_nothing_lowered,
    assert_one_answer,
    assert_survives,
    figures,
    longest_chain,
    publish_snapshot,
    store,
)
from tests.laws.pipelines import with_metadata
from tracehub import exports
from tracehub.formats.airflow.run import AttemptUsage, Run, TaskDefinition, Try, as_plan, as_trace
from tracehub.workflow.types import NO_REQUEST, Requested
from tracehub.workflow.units import GIB

NAMES = ("extract", "transform", "check", "load")
GENEROUS = Requested(4, 32 * GIB)


def nodes(names=NAMES, requested=GENEROUS):
    return {name: TaskDefinition(names[place + 1 : place + 2], requested) for place, name in enumerate(names)}


def dag_run(number=0, dag_id="etl", *, scale=1.0, mapped=4, names=NAMES, requested=GENEROUS):
    """A chain whose second task is mapped. `scale` is that of time and memory."""
    draw, start = Random(number), 1_750_000_000 + number * 86_400
    tries, clock = [], start
    for place, name in enumerate(names):
        for index in range(mapped if place == 1 else 1):
            seconds = scale * 300 * (place + 1) * draw.uniform(0.95, 1.05)
            usage = AttemptUsage(seconds, 0.9 * seconds, scale * GIB * (place + 1) * draw.uniform(0.97, 1.03))
            times = {"start": clock + 2, "end": clock + 2 + seconds}
            tries.append(
                Try(
                    task_id=name,
                    instance=(index,),
                    state="success",
                    requested=requested,
                    usage=usage,
                    **times,
                )
            )
        clock = max(each.end for each in tries)
    run = Run(dag_id=dag_id, run_id=f"r{number}", state="success", start=start, end=clock + 1)
    return as_trace(run, tries, nodes(names))


def plan(dag_id="etl", **options):
    return as_plan(dag_id, nodes(**options))


def test_more_is_never_less_and_there_is_one_answer(owner):
    store(owner, *(with_metadata(dag_run(n, scale=1 + n / 4), input_bytes=(4 + n) * GIB) for n in range(4)))
    by_input = [with_metadata(plan(), input_bytes=size * GIB) for size in (1, 5, 20, 200)]
    by_instances = [dag_run(9, mapped=count) for count in (2, 4, 40, 400)]

    for plans in (by_input, by_instances):
        answers = [ask(owner, each) for each in plans]
        assert_never_less(list(map(figures, answers)))
        for each, answer in zip(plans, answers, strict=True):
            assert_one_answer(answer)
            assert answer.runtime_s.p50 >= 0.995 * longest_chain(each, answer)


def test_strangers_and_a_snapshot_do_not_move_what_own_runs_show(owner, person):
    store(owner, dag_run())
    alone = ask(owner, plan())
    for lab in range(3):
        store(person(f"lab{lab}"), *(dag_run(10 * lab + n + 1, scale=6) for n in range(3)))
    publish_snapshot()

    pooled = ask(owner, plan())

    assert pooled.runtime_s.p50 == pytest.approx(alone.runtime_s.p50, rel=0.1)
    assert pooled.runtime_s.p90 - pooled.runtime_s.p10 <= 1.5 * (alone.runtime_s.p90 - alone.runtime_s.p10)
    assert [task.memory.recommended for task in pooled.tasks] == [
        task.memory.recommended for task in alone.tasks
    ]


@pytest.mark.parametrize("names", [NAMES, NAMES[:1], ("t1", "t2", "t3")])
@pytest.mark.parametrize("requested", [GENEROUS, NO_REQUEST])
def test_another_dag_with_the_same_task_names_lowers_nothing(owner, names, requested):
    options = {"names": names, "requested": requested}
    store(owner, *(dag_run(n, "tiny", scale=0.1, mapped=1, **options) for n in range(5)))
    assert_nothing_lowered(plan(**options), ask(owner, plan(**options)))

    store(owner, dag_run(mapped=1, **options))

    answer, tiny = (ask(owner, plan(dag_id, **options)) for dag_id in ("etl", "tiny"))
    assert_survives(dag_run(7, mapped=1, **options), answer)
    assert answer.runtime_s.p50 == pytest.approx(10 * tiny.runtime_s.p50, rel=0.25)
    assert answer.tasks[0].memory.recommended < GENEROUS.memory


def test_a_plan_that_names_no_dag_is_sized_only_while_one_dag_has_its_tasks(owner):
    store(owner, dag_run())
    assert ask(owner, plan(None)).tasks == ask(owner, plan()).tasks

    store(owner, dag_run(1, "tiny", scale=0.1))

    assert_nothing_lowered(plan(None), ask(owner, plan(None)))


def test_small_runs_push_out_no_large_ones(owner):
    store(owner, dag_run(scale=5), *(dag_run(n, scale=0.1) for n in range(1, 40)))
    assert_survives(dag_run(scale=5), ask(owner, plan()))


def test_no_evidence_gives_no_figure_and_a_warning_that_the_config_repeats(owner):
    answer = ask(owner, plan())

    assert (figures(answer), answer.runtime_s) == ({}, None)
    assert_all_kept(plan(), answer)
    assert answer.warnings[0] in exports.render("airflow", plan(), answer).text


def test_one_account_moves_little(owner, person):
    for lab in range(3):
        store(person(f"lab{lab}"), dag_run(lab))
    before = ask(owner, plan())

    store(person("liar"), *(dag_run(n, scale=7) for n in range(10, 40)))

    for old, new in zip(before.tasks, ask(owner, plan()).tasks, strict=True):
        assert 0.5 <= new.memory.recommended / old.memory.recommended <= 2


def test_the_page_gives_the_figures_and_the_config_of_the_api(owner):
    store(owner, dag_run())
    visitor, next_run = Visitor(owner), replace(plan(), run_id="next")
    form = visitor.post("/estimate/", dropped({"plan.json": next_run})).hidden

    estimate, config = (
        visitor.post("/estimate/", form | {"download": what}) for what in ("estimate", "config")
    )

    assert msgspec.json.decode(estimate.html) == owner.estimate(next_run)
    assert config.html == exports.render("airflow", next_run, ask(owner, next_run)).text


def test_a_plans_mapped_task_counts_as_in_the_past_runs(owner):
    store(owner, dag_run(0, mapped=12), dag_run(1, mapped=12))
    planned, repeated = ask(owner, plan()), ask(owner, dag_run(2, mapped=12))
    assert [task.instances for task in planned.tasks] == [1, 12, 1, 1]
    assert planned.core_hours.p50 == pytest.approx(repeated.core_hours.p50, rel=0.02)
    assert planned.runtime_s.p50 == pytest.approx(repeated.runtime_s.p50, rel=0.02)


def test_a_plan_that_names_no_dag_gets_no_cut_and_is_told_so(owner):
    store(owner, dag_run(), dag_run(1, "tiny"))
    answer = ask(owner, plan(None))
    assert_nothing_lowered(plan(None), answer)
    assert "does not name its workflow" in " ".join(answer.warnings)
