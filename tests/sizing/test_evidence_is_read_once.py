from tests.asking import own
from tests.sizing.evidence import sized, task, workflow
from tracehub.workflow.units import GIB


def evidence():
    sizes = [float(size * GIB) for size in range(1, 9)]
    return own(workflow(task(sizes=sizes, memory_peak=sizes, runtime_s=[600.0] * 8), input_bytes=36 * GIB))


def test_each_plan_gets_its_own_answer_from_evidence_that_has_answered_others():
    plans = [workflow(task(sizes=[size * GIB, GIB])) for size in range(2, 14)]
    plans += [workflow(task(sizes=[GIB, GIB]), input_bytes=size * GIB) for size in (4, 400)]
    shared, alone = evidence(), [sized(plan, evidence()) for plan in plans]
    assert len({answer.memory.recommended for answer in alone}) > 10
    assert [sized(plan, shared) for plan in plans + plans[::-1]] == alone + alone[::-1]


def test_changing_one_answer_does_not_change_the_next():
    plan, shared = workflow(task(sizes=[2 * GIB, GIB])), evidence()
    first = sized(plan, shared)
    first.memory.recommended_per_instance.clear()
    first.memory.recommended = 1
    assert sized(plan, shared) == sized(plan, evidence())
