import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.asking import own, stored
from tests.sizing.evidence import REQUEST, sized, task, workflow
from tracehub.estimates.methods.inputs import Evidence
from tracehub.workflow.units import GIB


def same_plan(*peaks_by_account, requested=REQUEST):
    return [
        stored(workflow(task("theirs", requested=requested, memory_peak=[peak * GIB])), account)
        for account, peak in enumerate(peaks_by_account, 1)
    ]


def same_tool(*peaks_by_account):
    return [
        stored(
            workflow(task(tool="STAR", memory_peak=[peak * GIB], runtime_s=[60], cpu_mean_cores=[1])), account
        )
        for account, peak in enumerate(peaks_by_account, 1)
    ]


def memory(evidence, requested=REQUEST):
    return sized(workflow(task(tool="STAR", requested=requested)), evidence).memory.recommended


def test_a_tool_s_name_never_cuts_a_request():
    answer = sized(workflow(task(tool="STAR")), Evidence(with_tools=same_tool(1, 1, 1, 1, 1)))
    assert answer.memory.recommended == REQUEST.memory
    assert (answer.cpu.recommended, answer.runtime_s.recommended) == (REQUEST.cpu_cores, REQUEST.runtime_s)


def test_a_tool_s_name_widens_a_request_or_stands_in_for_a_missing_one():
    assert memory(Evidence(with_tools=same_tool(2, 40))) == 50 * GIB
    answer = sized(workflow(task(tool="STAR", requested=None)), Evidence(with_tools=same_tool(2, 4)))
    assert (answer.memory.recommended, answer.basis) == (5 * GIB, "shared runs of this tool from 2 accounts")


def test_three_accounts_that_agree_on_the_same_plan_cut_a_request():
    assert memory(Evidence(shared=same_plan(4, 3.5, 3))) == 5 * GIB
    assert memory(Evidence(shared=same_plan(4, 3.5))) == REQUEST.memory


@pytest.mark.parametrize("honest", [(), (4,), (4, 4), (4, 4, 4), (60,)])
def test_ten_thousand_false_runs_lower_nothing(honest):
    false = [stored(workflow(task(memory_peak=[1000])), account=99)] * 10_000
    assert memory(Evidence(shared=false + same_plan(*honest))) == memory(Evidence(shared=same_plan(*honest)))


@given(st.lists(st.floats(1, 2000), min_size=1, max_size=5), st.floats(0.001, 2000), st.booleans())
def test_one_more_account_never_takes_memory_below_what_the_others_measured(honest, claimed, has_request):
    requested = REQUEST if has_request else None
    before = memory(Evidence(shared=same_plan(*honest, requested=requested)), requested)
    after = memory(Evidence(shared=same_plan(*honest, claimed, requested=requested)), requested)
    assert after >= min(before, 1.25 * max(honest) * GIB)


def test_one_account_cannot_raise_a_request_without_bound():
    assert memory(Evidence(shared=same_plan(1e6), with_tools=same_tool(1e6))) == 16 * REQUEST.memory


@pytest.mark.parametrize("claimed", [0.001, 1e6])
def test_strangers_do_not_move_what_the_workspace_measured_itself(claimed):
    run = workflow(task(memory_peak=[2 * GIB]))
    assert memory(own(run, shared=same_plan(*[claimed] * 5), with_tools=same_tool(claimed))) == memory(
        own(run)
    )
