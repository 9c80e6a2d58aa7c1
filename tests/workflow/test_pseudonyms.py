import hashlib
import hmac

import msgspec
import pytest
from hypothesis import given
from msgspec.structs import replace

from tests.workflow.strategies import workflows
from tracehub.workflow.checks import check
from tracehub.workflow.pseudonyms import Pseudonymizer
from tracehub.workflow.types import Measured, Task, Workflow

KEY = bytes(range(32))
ours, theirs = Pseudonymizer(KEY), Pseudonymizer(bytes(32))
NAMED = Workflow(
    run_id="secret-run",
    tasks=[Task("secret-task", tool="secret-tool", measured=Measured(execution_id=["secret-1"]))],
)


def test_a_pseudonym_is_an_hmac_under_the_workspaces_key():
    assert ours.task_id("align") == hmac.new(KEY, b"task\0align", hashlib.sha256).hexdigest()[:20]
    assert ours.task_id("align") != theirs.task_id("align")


def test_no_name_survives_unless_asked_for():
    assert b"secret" not in msgspec.json.encode(ours.anonymize(NAMED))
    kept = ours.anonymize(NAMED, keep_tools=True, keep_names=True)
    assert (kept.tasks[0].tool, kept.task_names) == ("secret-tool", {kept.tasks[0].id: "secret-task"})
    assert b"secret" not in msgspec.json.encode(ours.anonymize(kept))


@given(workflows())
def test_anonymizing_keeps_the_dag_and_happens_only_once(workflow):
    anonymized = ours.anonymize(workflow)
    assert check(anonymized) == check(workflow)
    assert theirs.anonymize(anonymized) == anonymized


@given(workflows())
def test_a_run_without_an_id_is_known_by_its_content_in_any_order(workflow):
    key = ours.run_key(ours.anonymize(workflow))
    assert key == ours.run_key(ours.anonymize(replace(workflow, tasks=workflow.tasks[::-1]), keep_names=True))
    assert key != ours.run_key(ours.anonymize(replace(workflow, runtime_s=99)))


@pytest.mark.parametrize(
    ("names", "positional"),
    [
        (["M1", "J5_3_4", "R2_1_Stg9"], True),
        (["stage 0"], True),
        (["t1", "task-2", "3"], True),
        (["M1", "bwa2"], False),
    ],
)
def test_names_that_only_number_the_tasks_are_marked(names, positional):
    assert ours.anonymize(Workflow(tasks=[Task(name) for name in names])).positional_ids == positional
