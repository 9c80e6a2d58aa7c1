"""The published models, held in each process's memory and swapped when another snapshot is published."""

import logging
import threading
import time
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, get_args

from django.db import DatabaseError, InterfaceError, connection

from tracehub.core.errors import describe
from tracehub.core.sql import select
from tracehub.estimates.methods.estimator import estimate
from tracehub.estimates.methods.inputs import Query
from tracehub.estimates.models import FORMAT_VERSION, Snapshot
from tracehub.estimates.snapshot_files import DamagedSnapshot, read_state_dicts
from tracehub.estimates.snapshots import set_aside
from tracehub.workflow.types import MemoryUnit, Task, Workflow

if TYPE_CHECKING:
    from tracehub.estimates.learned.models import Models

logger = logging.getLogger(__name__)

# It imports LightGBM and ONNX Runtime: a second, and much memory, which a process with no models to run is spared.
_MODELS_MODULE = "tracehub.estimates.learned.models"
# An earlier release's snapshot answers nothing. Its clusters stay listed until a refresh replaces it.
_PUBLISHED = f"SELECT prefix FROM estimates_snapshot WHERE published AND format_version >= {FORMAT_VERSION}"
_WATCH_PAUSE_S = 0.25
_RETRY_PAUSE_S = 10
# These say more about this process than about the snapshot, which the others may go on using.
_LOCAL_TROUBLE = (MemoryError, ImportError, OSError)


class Loaded(NamedTuple):
    version: int
    models: "Models"
    trained_at: float


_lock = threading.Lock()
_loaded: dict[str, Loaded] = {}
_retry_at: dict[str, float] = {}


def published_models() -> Loaded | None:
    """Never an earlier snapshot's: if the published one is still loading, this waits for it."""
    while prefix := _value_of(_PUBLISHED):
        if loaded := _loaded.get(prefix):
            return loaded
        if time.monotonic() < _retry_at.get(prefix, 0):
            break
        with _lock:
            snapshot = Snapshot.objects.filter(prefix=prefix).defer("reports").first()
            if snapshot and prefix not in _loaded and time.monotonic() >= _retry_at.get(prefix, 0):
                _switch_to(snapshot)
    _loaded.clear()
    return None


def keep_models_loaded() -> None:
    """Loads in the background, so that a request seldom has to wait."""
    threading.Thread(target=_watch, name="models", daemon=True).start()


def load_models(snapshot: Snapshot) -> "Models":
    """Models that have answered a trial plan, which also warms them up. Raises `DamagedSnapshot`."""
    try:
        models = import_module(_MODELS_MODULE).Models.from_state_dicts(read_state_dicts(snapshot))
        tasks = [Task("first"), Task("second", ["first"])]
        engine = next(iter(snapshot.engines), "custom")
        plans = [Workflow(engine=engine, memory_unit=unit, tasks=tasks) for unit in get_args(MemoryUnit)]
        estimate([Query(plan) for plan in plans], models)
    except (DamagedSnapshot, DatabaseError, InterfaceError, *_LOCAL_TROUBLE):
        raise
    except Exception as error:
        logger.exception("%s does not work", snapshot)
        raise DamagedSnapshot(f"Its models do not work. {describe(error)}") from None
    return models


def _switch_to(snapshot: Snapshot) -> None:
    try:
        loaded = Loaded(
            snapshot.version, load_models(snapshot), snapshot.created_at.timestamp() - snapshot.training_s
        )
    except DamagedSnapshot as damage:
        logger.error("%s is set aside: %s", snapshot, damage)
        set_aside(snapshot, damage)
    except _LOCAL_TROUBLE:
        logger.exception("%s could not be loaded; for now, answers come from stored runs alone", snapshot)
        _retry_at[snapshot.prefix] = time.monotonic() + _RETRY_PAUSE_S
    else:
        _loaded.clear()
        _loaded[snapshot.prefix] = loaded


def _watch() -> None:
    while True:
        try:
            if not published_models() and _value_of(
                "SELECT 1 FROM estimates_refresh WHERE status = 'processing'"
            ):
                import_module(_MODELS_MODULE)  # the first snapshot is on its way
        except Exception as error:
            logger.info("The models could not be checked: %s", describe(error))
            connection.close()
        time.sleep(_WATCH_PAUSE_S)


def _value_of(sql: str) -> str | None:
    rows = select(sql)
    return rows[0][0] if rows else None
