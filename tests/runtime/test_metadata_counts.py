from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.runtime.making import ask, ask_all, chain, past


def scaled(size, machines):
    return chain(900 * size / 1e9 / machines**0.8, input_bytes=size, machine_count=machines)


GRID = [scaled(size, machines) for size in (1e9, 2e9, 4e9) for machines in (2, 4, 8)]


@pytest.mark.parametrize(("size", "machines"), [(3e9, 3), (2e10, 4), (2e9, 16), (4e8, 1)])
def test_a_power_law_is_followed_within_and_beyond_the_runs(size, machines):
    plan = scaled(size, machines)
    assert ask(plan, own=GRID).runtime_s.p50 == pytest.approx(plan.runtime_s, rel=0.1)


def test_the_interval_widens_beyond_the_runs():
    near, far = (ask(scaled(size, 4), own=GRID).runtime_s for size in (3e9, 1e11))
    assert far.p90 / far.p10 > 2 * near.p90 / near.p10


def test_others_runs_count_live():
    plan = scaled(3e9, 3)
    assert ask(plan, shared=past(GRID)).runtime_s.p50 == pytest.approx(plan.runtime_s, rel=0.1)


def test_from_one_run_more_input_takes_longer_and_more_machines_less():
    own = [scaled(1e9, 4)]
    same, larger, wider = (
        ask(scaled(*each), own=own).runtime_s.p50 for each in [(1e9, 4), (1e10, 4), (1e9, 8)]
    )
    assert same / 2 <= wider < same < 3 * same < larger <= 10 * same


def test_any_key_counts_and_an_idle_one_does_no_harm():
    random = Random(0)
    own = [
        chain(
            100 * depth * factor,
            depth=depth,
            disk=disk,
            build=random.randint(1, 999),
            label=str(random.random()),
        )
        for depth in (1, 2, 3, 5)
        for disk, factor in (("ssd", 1), ("tape", 3))
        for _ in range(2)
    ]
    plans = [chain(depth=4, disk=disk, build=7, label="new") for disk in ("ssd", "tape")]
    assert [each.runtime_s.p50 for each in ask_all(plans, own=own)] == pytest.approx([400, 1200], rel=0.1)


def test_a_missing_key_widens_the_interval():
    known, unknown = (
        ask(chain(machine_count=4, **size), own=GRID).runtime_s for size in ({"input_bytes": 3e9}, {})
    )
    assert unknown.p10 < known.p10 < known.p90 < unknown.p90


values = st.floats(-1e18, 1e18) | st.integers(-3, 3) | st.booleans() | st.sampled_from(["a", "b"])
metadata = st.fixed_dictionaries({}, optional={"x": values, "y": values, "input_bytes": st.floats(0, 1e18)})


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1e18), metadata), min_size=1, max_size=6), metadata)
def test_any_metadata_gives_ordered_and_bounded_quantiles(runs, asked):
    runtime = ask(chain(**asked), own=[chain(seconds, **its) for seconds, its in runs]).runtime_s
    assert 0 <= runtime.p10 <= runtime.p50 <= runtime.p90 < 2e18
    assert runtime.p50 <= 1001 * (1 + max(seconds for seconds, _ in runs))
