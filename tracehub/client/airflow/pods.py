"""A pod's requests. The scheduler notes them on the task instance, and a cluster policy sets them on the pod.

A `pod_override` with resources would replace all of the pod template's, its limits and GPUs too.
"""

import logging
from copy import deepcopy
from typing import Any

from airflow.policies import hookimpl

logger = logging.getLogger(__name__)

_PREFIX = "tracehub/"
_RETRY = f"{_PREFIX}retry"


def with_requests(executor_config: dict | None, requests: dict[str, str], attempt: int) -> dict:
    from kubernetes.client import V1ObjectMeta, V1Pod

    config = deepcopy(executor_config or {})
    pod = config["pod_override"] = config.get("pod_override") or V1Pod()
    pod.metadata = pod.metadata or V1ObjectMeta()
    notes = {_PREFIX + name: amount for name, amount in requests.items()} | {_RETRY: str(attempt > 1).lower()}
    pod.metadata.annotations = (pod.metadata.annotations or {}) | notes
    return config


def granted_memory(pod: dict) -> str | None:
    return ((pod.get("metadata") or {}).get("annotations") or {}).get(f"{_PREFIX}memory")


@hookimpl
def pod_mutation_hook(pod: Any) -> None:
    notes = (pod.metadata and pod.metadata.annotations) or {}
    if _RETRY in notes:
        try:
            container = pod.spec.containers[0]
            container.resources = _resources(container.resources, notes)
        except Exception:
            # Airflow would fail the task.
            logger.exception("TraceHub left the pod %s as it is", pod.metadata.name)


def _resources(before: Any, notes: dict[str, str]) -> Any:
    """No limit is set or lowered. One below the new request rises to it, or Kubernetes would refuse the pod."""
    from kubernetes.client import V1ResourceRequirements
    from kubernetes.utils import parse_quantity

    resources = deepcopy(before) or V1ResourceRequirements()
    requests, limits = dict(resources.requests or {}), dict(resources.limits or {})
    for name in ("cpu", "memory"):
        if amount := notes.get(_PREFIX + name):
            if notes[_RETRY] == "true":
                amount = max(amount, requests.get(name) or limits.get(name, "0"), key=parse_quantity)
            requests[name] = amount
            if name in limits:
                limits[name] = max(limits[name], amount, key=parse_quantity)
    resources.requests, resources.limits = requests, limits or None
    return resources
