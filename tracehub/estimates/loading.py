"""The published models, held in each process's memory and swapped when another snapshot is published."""

import threading
from typing import TYPE_CHECKING, NamedTuple

from django.db import connection

from tracehub.estimates.models import Snapshot
from tracehub.estimates.snapshot_files import DamagedSnapshot, read_parts
from tracehub.estimates.snapshots import set_aside

if TYPE_CHECKING:
    from tracehub.estimates.methods.snapshot import Models


class Loaded(NamedTuple):
    version: int
    models: "Models"


_lock = threading.Lock()
_loaded: dict[str, Loaded] = {}


def published_models() -> Loaded | None:
    while prefix := _published_prefix():
        if loaded := _loaded.get(prefix):
            return loaded
        with _lock:
            snapshot = Snapshot.objects.filter(prefix=prefix).first()
            if snapshot and prefix not in _loaded:
                _load(snapshot)
    _loaded.clear()
    return None


def _published_prefix() -> str | None:
    # Asked before every answer, where the ORM would cost ten times the query.
    with connection.cursor() as cursor:
        cursor.execute("SELECT prefix FROM estimates_snapshot WHERE published")
        row = cursor.fetchone()
    return row[0] if row else None


def _load(snapshot: Snapshot) -> None:
    # torch takes seconds and hundreds of megabytes, which a process with no models to run is spared.
    from tracehub.estimates.methods.snapshot import Models

    try:
        parts = read_parts(snapshot)
    except DamagedSnapshot as damage:
        set_aside(snapshot, damage)
        return
    _loaded.clear()
    _loaded[snapshot.prefix] = Loaded(snapshot.version, Models.from_parts(parts))
