import pytest

from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.types import Measured, Task, Workflow


@pytest.mark.parametrize(
    ("engine", "fields", "finished"),
    [
        ("slurm", {"measured": Measured(runtime_s=[5], instance=[1])}, False),
        ("slurm", {"measured": Measured(outcome=["succeeded", "failed"], instance=[0, 1])}, False),
        ("slurm", {"measured": Measured(runtime_s=[5, 5], instance=[0, 1])}, True),
        ("slurm", {"measured": Measured(runtime_s=[5])}, True),
        ("slurm", {"measured": Measured(runtime_s=[5], instance=[1]), "runtime_s": 9}, True),
        ("custom", {"measured": Measured(runtime_s=[5], instance=[1])}, True),
    ],
)
def test_a_slurm_array_that_lists_only_some_of_its_elements_is_still_running(engine, fields, finished):
    running = Workflow(engine=engine, status="running", tasks=[Task("array", instances=2, **fields)])
    assert as_plan(running).tasks[0].has_outcome == finished
