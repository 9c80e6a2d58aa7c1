"""Hashes of a plan that depend on neither task names nor task order.

They are signed 64-bit numbers, to fit a database column and an array alike. They are stored, so a change
to this module needs a migration.
"""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from struct import pack

from msgspec import Struct

from tracehub.workflow.dag import Dag
from tracehub.workflow.types import Requested, Task, Workflow

_NO_REQUEST = Requested()


class Fingerprint(Struct, gc=False):
    plan: int  # engine, memory unit, edges, instance counts and requests
    tasks: list[int]  # a task's place in that plan; interchangeable tasks share theirs


def fingerprint(workflow: Workflow, dag: Dag) -> Fingerprint:
    return _fingerprint(workflow, dag, [_plan_label(task) for task in workflow.tasks])


def shape_fingerprint(workflow: Workflow, dag: Dag) -> Fingerprint:
    """As `fingerprint`, from the edges alone: isomorphic DAGs share it."""
    return _fingerprint(workflow, dag, [b""] * len(workflow.tasks))


def hash_to_int(parts: Iterable[bytes]) -> int:
    return int.from_bytes(_digest(b"".join(parts)), signed=True)


def _plan_label(task: Task) -> bytes:
    request = task.requested or _NO_REQUEST
    amounts = (request.cpu_cores, request.memory, request.runtime_s)
    return pack("<q3d", task.instances, *[-1.0 if amount is None else abs(amount) for amount in amounts])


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
        labels[task] = _digest(labels[task] + b"".join(sorted([labels[other] for other in neighbours[task]])))


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=8).digest()
