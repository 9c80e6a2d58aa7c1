"""What a task's `pod_override` requests."""

import ast
import re
from functools import lru_cache
from typing import Any

from tracehub.workflow.types import NO_REQUEST, Requested

_LONGEST_CONFIG = 100_000
_QUANTITY = re.compile(r"(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d\d?))?")


def quantity(text: object) -> float | None:
    """Kubernetes' `500m`, `2G`, `2Gi` or `1e9`."""
    if not (parts := _QUANTITY.fullmatch(str(text))):
        return None
    number, binary, decimal, exponent = parts.groups()
    if binary:
        return float(number) * 1024 ** " KMGTPE".index(binary)
    power = 3 * ("num kMGTPE".index(decimal) - 3) if decimal else int(exponent or 0)
    return float(f"{number}e{power}")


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
