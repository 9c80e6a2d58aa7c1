"""The next run's size and cluster, as the well-known keys of its metadata."""

from tracehub.client.errors import ClientError
from tracehub.workflow.metadata_values import amount_fault
from tracehub.workflow.types import Metadata
from tracehub.workflow.units import parse_bytes


def what_if(
    samples: int | None = None, cores: int | None = None, memory: float | str | None = None
) -> Metadata:
    """`cores` and `memory` are the whole cluster's. `memory` is bytes, or a size with its unit."""
    try:
        size = parse_bytes(memory) if isinstance(memory, str) else memory
    except ValueError as error:
        raise ClientError(str(error)) from None
    changes: Metadata = {}
    given = (
        ("samples", "samples", samples),
        ("cores", "cluster_cores", cores),
        ("memory", "cluster_memory", size),
    )
    for name, key, value in given:
        if value is None:
            continue
        if fault := amount_fault(key, value):
            raise ClientError(f"{name} {fault}")
        changes[key] = value
    return changes
