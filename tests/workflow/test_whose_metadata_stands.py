from functools import reduce
from itertools import permutations

import pytest

from tracehub.workflow.metadata import as_derived, with_typed
from tracehub.workflow.outcomes import merge
from tracehub.workflow.types import Task, Workflow

TASKS = [Task("a", runtime_s=5), Task("b", ["a"], runtime_s=9)]
PARTIAL = as_derived(Workflow(status="running", metadata={"samples": 2, "input_bytes": 10}, tasks=TASKS[:1]))
WHOLE = as_derived(Workflow(runtime_s=14, metadata={"samples": 6, "input_bytes": 30}, tasks=TASKS))


@pytest.mark.parametrize("parts", list(permutations([PARTIAL, WHOLE, with_typed(PARTIAL, {"samples": 5})])))
def test_a_typed_value_stands_and_else_the_fuller_traces_in_any_order(parts):
    assert reduce(merge, parts).metadata == {"samples": 5, "input_bytes": 30}


def test_a_value_that_is_typed_anew_replaces_the_old_one():
    stored, sent = (
        with_typed(WHOLE, {"site": "north", "queue": "long"}),
        with_typed(PARTIAL, {"site": "south"}),
    )

    assert merge(stored, sent).metadata == WHOLE.metadata | {"site": "south", "queue": "long"}
