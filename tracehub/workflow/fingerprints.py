"""Hashes of a plan that depend on neither task names nor task order.

They are signed 64-bit numbers, to fit a database column and an array alike. They are stored, so a change
to this module needs a migration.
"""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from struct import pack

from msgspec import Struct, msgpack

from tracehub.workflow.dag import Dag, build_dag
from tracehub.workflow.types import NO_REQUEST, Task, Workflow

_REMEMBERED_PLANS = 50_000

_new_hash = blake2b(digest_size=8).copy
_pack = msgpack.Encoder().encode
_recent_plans: dict[bytes, int] = {}


class Fingerprint(Struct, gc=False):
    plan: int  # engine, memory unit, edges, instance counts and requests
    tasks: list[int]  # a task's place in that plan; interchangeable tasks share theirs


def fingerprint(workflow: Workflow, dag: Dag) -> Fingerprint:
    return _fingerprint(workflow, dag, [_plan_label(task) for task in workflow.tasks])


def plan_fingerprint(workflow: Workflow) -> int:
    """`fingerprint(...).plan`. Plans recur, and recognizing one takes a tenth of the time."""
    key = blake2b(spelling(workflow), digest_size=16).digest()
    if (plan := _recent_plans.get(key)) is None:
        if len(_recent_plans) >= _REMEMBERED_PLANS:
            _recent_plans.clear()
        plan = _recent_plans[key] = fingerprint(workflow, build_dag(workflow.tasks)).plan
    return plan


def spelling(workflow: Workflow) -> bytes:
    """All that the DAG and the fingerprint follow from, under the tasks' names and in their order."""
    tasks = [(task.id, task.parents, task.instances, task.requested) for task in workflow.tasks]
    return _pack((workflow.engine, workflow.memory_unit, tasks))


def shape_fingerprint(workflow: Workflow, dag: Dag) -> Fingerprint:
    """As `fingerprint`, from the edges alone: isomorphic DAGs share it."""
    return _fingerprint(workflow, dag, [b""] * len(workflow.tasks))


def hash_to_int(parts: Iterable[bytes]) -> int:
    hashed = _new_hash()
    hashed.update(b"".join(parts))
    return int.from_bytes(hashed.digest(), signed=True)


def _plan_label(task: Task) -> bytes:
    request = task.requested or NO_REQUEST
    cores, memory, runtime_s = request.cpu_cores, request.memory, request.runtime_s
    return pack(
        "<q3d",
        task.instances,
        -1.0 if cores is None else abs(cores),
        -1.0 if memory is None else abs(memory),
        -1.0 if runtime_s is None else abs(runtime_s),
    )


def _fingerprint(workflow: Workflow, dag: Dag, labels: list[bytes]) -> Fingerprint:
    # Down, up and down again: a label then reflects the task's ancestors, descendants and siblings.
    _absorb(labels, dag.order, dag.parents)
    _absorb(labels, dag.order[::-1], dag.children)
    _absorb(labels, dag.order, dag.parents)
    scope = f"{workflow.engine.lower()}\0{workflow.memory_unit}\0".encode()
    return Fingerprint(
        hash_to_int([scope, *sorted(labels)]), [int.from_bytes(label, signed=True) for label in labels]
    )


def _absorb(labels: list[bytes], order: Sequence[int], neighbours: list[list[int]]) -> None:
    for task in order:
        hashed = _new_hash()
        hashed.update(labels[task])
        others = neighbours[task]
        if len(others) == 1:
            hashed.update(labels[others[0]])
        elif others:
            hashed.update(b"".join(sorted([labels[other] for other in others])))
        labels[task] = hashed.digest()
