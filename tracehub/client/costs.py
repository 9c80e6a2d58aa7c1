"""A question about costs, from what a caller hands over."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from tracehub.client.errors import ClientError
from tracehub.client.what_if import what_if
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.machines import read_machines
from tracehub.formats.sources import from_paths
from tracehub.workflow.cost import CostRequest, Machine, check_machines
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.request import as_request
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import parse_duration

# The path of a table, or its rows.
Machines = str | os.PathLike[str] | Iterable[Machine | Mapping[str, Any]]


def cost_request(
    plan: Workflow,
    machines: Machines,
    deadline: float | str | None,
    cores: int | None,
    memory: float | str | None,
    *,
    as_recommended: bool,
) -> CostRequest:
    try:
        deadline_s = parse_duration(deadline) if isinstance(deadline, str) else deadline
    except ValueError as error:
        raise ClientError(str(error)) from None
    if deadline_s is not None and not deadline_s > 0:
        raise ClientError("the deadline must be more than 0")
    rows, most_memory = _rows(machines), what_if(cores=cores, memory=memory).get("cluster_memory")
    request = CostRequest(
        as_request(plan),
        rows,
        deadline_s,
        cores,
        None if most_memory is None else float(most_memory),
        as_recommended,
    )
    try:
        check_machines(rows, request.max_cores, request.max_memory, len(plan.tasks))
    except InvalidWorkflow as fault:
        raise ClientError(f"the machines: {fault.cause}") from None
    return request


def _rows(machines: Machines) -> list[Machine]:
    if not isinstance(machines, str | os.PathLike):
        try:
            return msgspec.convert(list(machines), list[Machine])
        except msgspec.ValidationError as error:
            raise ClientError(f"the machines: {error}") from None
    if Path(machines).is_dir():
        raise ClientError(f"{machines}: is a folder, and not a table of machines")
    try:
        return read_machines(from_paths([machines])[0])
    except UnreadableFile as fault:
        raise ClientError(f"{', '.join(filter(None, [str(machines), fault.place]))}: {fault.cause}") from None
