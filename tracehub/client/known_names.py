"""The Nextflow processes that were uploaded from this machine, to name those that a running trace lacks so far."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

from tracehub.workflow.request import EstimateRequest
from tracehub.workflow.types import Workflow

_MOST_KEPT = 3000
_STAGE_IDS = 10  # for each stage that runs: the skipped ones take numbers too


def possible_names(plan: Workflow, tasks: int) -> set[str]:
    """Of the tasks that the hub adds to a running `plan` by their pseudonyms, to make so many `tasks`."""
    if plan.engine == "spark":
        return {f"stage {number}" for number in range(_STAGE_IDS * tasks)}
    at_hand = plan.past_runs if isinstance(plan, EstimateRequest) else []
    return {*_remembered(), *(task.id for run in at_hand for task in run.tasks)}


def _remembered() -> list[str]:
    try:
        return _path().read_text(encoding="utf-8").split("\n")
    except (OSError, ValueError):
        return []


def remember(names: Iterable[str]) -> None:
    """Where the disk is full or read-only, such tasks only stay unnamed."""
    newest = dict.fromkeys(names)
    if not newest or newest.keys() <= set(known := _remembered()):
        return
    kept = [name for name in known if name not in newest] + list(newest)
    with suppress(OSError, ValueError):
        _path().parent.mkdir(parents=True, exist_ok=True)
        _path().touch(mode=0o600)
        _path().write_text("\n".join(kept[-_MOST_KEPT:]), encoding="utf-8")


def _path() -> Path:
    return user_state_path("tracehub") / "process-names"
