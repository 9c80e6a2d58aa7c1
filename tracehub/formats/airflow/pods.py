"""What a task's `pod_override` requests."""

import ast
from functools import lru_cache
from typing import Any

from tracehub.formats.kubernetes import quantity
from tracehub.workflow.types import NO_REQUEST, Requested

_LONGEST_CONFIG = 100_000


def requests_of(pod: dict[str, Any]) -> Requested:
    """Of the first container, which runs the task. Kubernetes takes a limit for a request that is not given."""
    resources = (((pod.get("spec") or {}).get("containers") or [{}])[0].get("resources")) or {}
    asked = (resources.get("limits") or {}) | (resources.get("requests") or {})
    cores, memory, gpus = (quantity(asked.get(name)) or None for name in ("cpu", "memory", "nvidia.com/gpu"))
    return Requested(cores, memory, gpus=gpus)


def requests_in(executor_config: str | None) -> Requested:
    """The REST API gives the config as Python prints it."""
    if executor_config and "'pod_override'" in executor_config and len(executor_config) <= _LONGEST_CONFIG:
        return _parsed(executor_config)
    return NO_REQUEST


@lru_cache(maxsize=64)
def _parsed(executor_config: str) -> Requested:
    try:
        return requests_of(ast.literal_eval(executor_config)["pod_override"])
    except (ValueError, SyntaxError, TypeError, LookupError, AttributeError, MemoryError, RecursionError):
        return NO_REQUEST
