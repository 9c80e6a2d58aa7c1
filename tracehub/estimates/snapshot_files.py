"""A snapshot's files: the models, the ids of the traces that trained them, and those traces' plans."""

import hashlib
import uuid
from collections.abc import Collection, Iterable, Mapping

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from encoders.checkpoint import StateDict, from_files, to_files
from tracehub.core.errors import NewerFormat
from tracehub.core.storage import delete_after_commit
from tracehub.estimates.models import FORMAT_VERSION, Snapshot

FOLDER = "snapshots"
_TRACES = "traces"
_PLANS = "plans"


class DamagedSnapshot(Exception):
    pass


def write_files(
    snapshot: Snapshot,
    states: Mapping[str, StateDict],
    *,
    trace_ids: bytes,
    plans: StateDict,
    started_from: Snapshot | None,
) -> None:
    """`trace_ids` has 16 bytes for each trace. The snapshot itself is left to be saved."""
    ids = np.frombuffer(trace_ids, "S16")
    if started_from:
        # Its weights also remember a trace that was withdrawn just before the pool was read.
        ids = np.union1d(ids, _trace_ids(started_from))
    files = to_files({**states, _PLANS: plans, _TRACES: StateDict(arrays={"ids": ids.view(np.uint8)})})
    snapshot.prefix = f"{FOLDER}/{uuid.uuid4()}"
    snapshot.digests = {file: hashlib.sha256(content).hexdigest() for file, content in files.items()}
    try:
        for file, content in files.items():
            default_storage.save(snapshot.file_name(file), ContentFile(content))
    except OSError:
        delete_files(snapshot)
        raise


def read_state_dicts(snapshot: Snapshot) -> dict[str, StateDict]:
    """All but the plans, which no answer needs. Raises `DamagedSnapshot`."""
    if snapshot.format_version < FORMAT_VERSION:
        raise DamagedSnapshot("An earlier release trained it, and this one cannot run its models.")
    return _read(snapshot, snapshot.digests.keys() - _files_of(snapshot, _PLANS))


def read_plans(snapshot: Snapshot) -> StateDict | None:
    """They only save work, so it is no harm if they are damaged."""
    try:
        return _read(snapshot, _files_of(snapshot, _PLANS)).get(_PLANS)
    except DamagedSnapshot:
        return None


def holds_any(snapshot: Snapshot, trace_ids: Collection[uuid.UUID]) -> bool:
    """Where damage hides the answer, it is yes."""
    if not trace_ids:
        return False
    try:
        held = _trace_ids(snapshot)
    except DamagedSnapshot:
        return True
    wanted = np.frombuffer(b"".join(trace_id.bytes for trace_id in trace_ids), "S16")
    return bool(np.isin(wanted, held).any())


def trace_ids_of(snapshot: Snapshot) -> set[bytes]:
    """Raises `DamagedSnapshot`."""
    return set(_trace_ids(snapshot).view("V16").tolist())


def delete_files(snapshot: Snapshot) -> None:
    for file in snapshot.digests:
        delete_after_commit(snapshot.file_name(file))


def _trace_ids(snapshot: Snapshot) -> np.ndarray:
    return _read(snapshot, _files_of(snapshot, _TRACES))[_TRACES].arrays["ids"].view("S16")


def _files_of(snapshot: Snapshot, name: str) -> set[str]:
    return {file for file in snapshot.digests if file.startswith(f"{name}.")}


def _read(snapshot: Snapshot, files: Iterable[str]) -> dict[str, StateDict]:
    if snapshot.format_version > FORMAT_VERSION:
        raise DamagedSnapshot(NewerFormat("It", snapshot.format_version, FORMAT_VERSION))
    contents = {}
    for file in sorted(files):
        try:
            with default_storage.open(snapshot.file_name(file)) as stored:
                contents[file] = stored.read()
        except FileNotFoundError:
            raise DamagedSnapshot(f"{file} is missing.") from None
        if hashlib.sha256(contents[file]).hexdigest() != snapshot.digests[file]:
            raise DamagedSnapshot(f"{file} does not match its checksum.")
    return from_files(contents)
