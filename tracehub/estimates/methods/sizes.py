"""How large a run is, and which part of its input each task follows."""

from collections import Counter
from statistics import median
from typing import Literal, NamedTuple, TypeGuard

from tracehub.workflow.dag import Dag
from tracehub.workflow.metadata_values import amount
from tracehub.workflow.types import MetadataValue, Task, Workflow
from tracehub.workflow.units import GIB, MIB

# A task runs once for each sample, gathers the whole input, or prepares something that the input does not change.
Role = Literal["sample", "gather", "reference"]

_LARGEST_TEST_INPUT, _LARGEST_TEST_SAMPLE, _MOST_TEST_SAMPLES = GIB, 100 * MIB, 100
_MOST_TEST_WORK_S = 10 * 3600  # of all instances together
# A run of unknown size is a test if it has this many processes, and half of them end this soon.
_PROCESSES_OF_A_PIPELINE, _USUAL_TEST_TASK_S = 15, 20


class RunSize(NamedTuple):
    input_bytes: float | None
    samples: float

    @classmethod
    def of(cls, workflow: Workflow) -> "RunSize":
        stated = amount(workflow.metadata, "samples")
        return cls(amount(workflow.metadata, "input_bytes"), stated or counted_samples(workflow))

    @property
    def sample_bytes(self) -> float | None:
        return self.input_bytes and self.input_bytes / self.samples

    def is_per_sample(self, task: Task) -> bool:
        return task.instances > 1 and task.instances >= self.samples / 2


def is_number(value: MetadataValue | None) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def counted_samples(workflow: Workflow) -> int:
    """The commonest number of instances among the tasks that fan out."""
    counts = Counter(task.instances for task in workflow.tasks if task.instances > 1)
    return max(counts, key=lambda count: (counts[count], -count), default=1)


def is_outline(plan: Workflow) -> bool:
    """A bare DAG file shows each task that could run, and shows it once however often it would."""
    return not any(task.requested or task.instances > 1 or task.input_bytes for task in plan.tasks)


def is_test_sized(workflow: Workflow) -> bool:
    """Whether it runs on a pipeline's toy input. Other engines have no such custom, and their small runs are real."""
    if workflow.engine.lower() != "nextflow":
        return workflow.test_profile
    size = RunSize.of(workflow)
    times = [list(filter(None, task.measured.runtime_s or ())) for task in workflow.tasks if task.measured]
    if size.input_bytes and size.input_bytes >= _LARGEST_TEST_INPUT:
        return False
    if workflow.test_profile or sum(map(sum, times)) > _MOST_TEST_WORK_S:
        return workflow.test_profile
    if size.sample_bytes:
        return 1 < size.samples <= _MOST_TEST_SAMPLES and size.sample_bytes < _LARGEST_TEST_SAMPLE
    longest = [max(each) for each in times if each]
    return len(longest) >= _PROCESSES_OF_A_PIPELINE and median(longest) < _USUAL_TEST_TASK_S


def roles(workflow: Workflow, dag: Dag) -> list[Role]:
    """A reference task is joined to the DAG, has no sample behind it, and does not read the whole input."""
    size, tasks = RunSize.of(workflow), workflow.tasks
    found: list[Role] = ["sample" if size.is_per_sample(task) else "gather" for task in tasks]
    if "sample" not in found:
        return found
    for index in dag.order:
        parents = dag.parents[index]
        if found[index] == "gather" and (parents or dag.children[index]):
            apart = all(found[parent] == "reference" for parent in parents)
            if apart and not reads_whole_input(tasks[index], size):
                found[index] = "reference"
    return found


def reads_whole_input(task: Task, size: RunSize) -> bool:
    read = task.input_bytes or (task.measured and task.measured.read_bytes) or ()
    return bool(size.input_bytes and 0.9 <= sum(filter(None, read)) / size.input_bytes <= 1.1)
