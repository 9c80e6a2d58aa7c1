"""Finding a workspace's runs by their task names. The hashes are stored, so a change needs a migration."""

from collections.abc import Iterable

from tracehub.workflow.fingerprints import hash_to_int
from tracehub.workflow.types import Workflow


def hashed_names(workspace_id: int, workflow: Workflow) -> frozenset[int]:
    """Empty where the names merely number the tasks."""
    if workflow.positional_ids:
        return frozenset()
    names = [task.id for task in workflow.tasks]
    traits = workflow.traits
    if workflow.job_key and (traits.keyed_workflows or (traits.lone_jobs and len(names) == 1)):
        names.append(workflow.job_key)
    return frozenset(hashed_name(workspace_id, workflow, name) for name in names)


def hashed_name(workspace_id: int, workflow: Workflow, name: str) -> int:
    return hash_to_int(
        [f"{workspace_id}\0{workflow.engine}\0{workflow.memory_unit}\0".encode(), name.encode()]
    )


def name_set(names: Iterable[int]) -> int:
    return hash_to_int(name.to_bytes(8, signed=True) for name in sorted(names))
