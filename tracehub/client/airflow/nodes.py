"""The tasks of a DAG object, as written or as the scheduler has it."""

from typing import Any

from msgspec.structs import replace

from tracehub.formats.airflow.pods import requests_of
from tracehub.formats.airflow.run import TaskDefinition


def nodes_of(dag: Any) -> dict[str, TaskDefinition]:
    return {task.task_id: _node(task) for task in dag.tasks}


def pod_of(executor_config: Any) -> dict:
    pod = executor_config.get("pod_override") if isinstance(executor_config, dict) else None
    return pod.to_dict() if pod is not None and hasattr(pod, "to_dict") else {}


def _node(task: Any) -> TaskDefinition:
    timeout_s = task.execution_timeout.total_seconds() if task.execution_timeout else None
    requested = replace(requests_of(pod_of(task.executor_config)), runtime_s=timeout_s)
    return TaskDefinition(sorted(task.downstream_task_ids), requested)
