from itertools import pairwise
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.asking import own, stored
from tests.sizing.evidence import REQUEST, sized, task, workflow
from tracehub.estimates.methods.inputs import Evidence
from tracehub.workflow.units import GIB


def pipeline(length=4, **fields):
    steps = [task(f"step {number}", **fields) for number in range(length)]
    return workflow(steps[0], *[replace(step, parents=[before.id]) for before, step in pairwise(steps)])


def same_plan(*peaks_by_account, **fields):
    return [
        stored(pipeline(memory_peak=[peak * GIB], **fields), account)
        for account, peak in enumerate(peaks_by_account, 1)
    ]


def same_tool(*peaks_by_account, seconds=(60,) * 5, **fields):
    runs = [
        workflow(task(tool="STAR", requested=None, memory_peak=[peak * GIB], runtime_s=[time]))
        for peak, time in zip(peaks_by_account, seconds, strict=False)
    ]
    return [stored(run, account, **fields) for account, run in enumerate(runs, 1)]


def a_margin_above(peak):
    return pytest.approx(1.75 * peak * GIB, abs=0.25 * peak * GIB)


def first_step(evidence, **fields):
    return sized(pipeline(tool="STAR", **fields), evidence)


def memory(evidence, **fields):
    return first_step(evidence, **fields).memory.recommended


def test_a_tool_s_name_cuts_a_request_from_two_accounts_or_one_that_staff_vouch_for():
    assert memory(Evidence(with_tools=same_tool(2))) == REQUEST.memory
    assert memory(Evidence(with_tools=same_tool(2, vouched=True))) == a_margin_above(2)
    assert memory(Evidence(with_tools=same_tool(1, 2))) == a_margin_above(2)


def test_a_tool_s_name_cuts_no_time_limit_for_an_input_of_unknown_size():
    assert first_step(Evidence(with_tools=same_tool(1, 1, 1))).runtime_s.recommended == REQUEST.runtime_s


def test_a_tool_s_name_widens_a_request_or_stands_in_for_a_missing_one():
    assert memory(Evidence(with_tools=same_tool(2, 40))) == 60 * GIB
    answer = first_step(Evidence(with_tools=same_tool(2, 4)), requested=None)
    assert answer.memory.recommended == a_margin_above(4)
    assert answer.basis.startswith("shared runs of this tool from 2 accounts")


def test_three_accounts_that_agree_on_the_same_distinctive_plan_cut_a_request():
    assert memory(Evidence(shared=same_plan(4, 3.5, 3))) == a_margin_above(4)
    assert memory(Evidence(shared=same_plan(4, 3.5))) == REQUEST.memory
    assert memory(Evidence(shared=same_plan(4, 3.5, 3, length=2)), length=2) == REQUEST.memory


@pytest.mark.parametrize("honest", [(), (4,), (4, 4), (4, 4, 4), (60,)])
def test_ten_thousand_false_runs_lower_nothing(honest):
    false = [stored(pipeline(memory_peak=[1000]), account=99)] * 10_000
    assert memory(Evidence(shared=false + same_plan(*honest))) == memory(Evidence(shared=same_plan(*honest)))


@given(st.lists(st.floats(1, 20), min_size=1, max_size=5), st.floats(0.001, 2000), st.booleans())
def test_one_more_account_never_takes_memory_below_what_the_others_measured(honest, claimed, has_request):
    requested = REQUEST if has_request else None
    before, after = (
        memory(Evidence(shared=same_plan(*peaks, requested=requested)), requested=requested) or inf
        for peaks in (honest, [*honest, claimed])
    )
    assert after >= min(before, max(honest) * GIB)


@pytest.mark.parametrize("honest", [(), (4,), (4, 4)])
def test_one_account_cannot_raise_a_request_without_bound(honest):
    answer = first_step(Evidence(with_tools=same_tool(1e6, *honest, seconds=(1e9, 60, 60))))
    assert answer.memory.recommended <= 6 * REQUEST.memory
    assert answer.runtime_s.recommended <= 16 * REQUEST.runtime_s


@pytest.mark.parametrize("claimed", [0.001, 1000])
def test_strangers_do_not_move_what_the_workspace_measured_itself(claimed):
    run = pipeline(memory_peak=[2 * GIB])
    assert memory(own(run, shared=same_plan(*[claimed] * 5), with_tools=same_tool(claimed))) == memory(
        own(run)
    )
