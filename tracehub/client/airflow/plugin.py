"""What Airflow loads in each of its processes. A task's process only measures, and never calls the hub."""

import logging
import sys
from typing import Any

from airflow import __version__ as airflow_version
from airflow.configuration import conf
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

from tracehub.client.airflow.meter import Meter, added

logger = logging.getLogger(__name__)

# In the task state store, followed by the attempt's number. Unlike an XCom, it outlives a retry.
USAGE_KEY = "tracehub.usage."
_VERSION = tuple(map(int, airflow_version.split(".")[:2]))
# Since 3.4 each attempt has a row of its own. Before, a retry took over the row, and the old one went to a history.
HAS_ROW_PER_ATTEMPT = _VERSION >= (3, 4)


class TaskListener:
    """Airflow logs what a listener raises, and goes on."""

    def __init__(self) -> None:
        self._running: tuple[Any, Meter] | None = None

    @hookimpl
    def on_task_instance_running(self, task_instance: Any) -> None:
        self._running = task_instance, Meter()

    # Unlike the hooks for success and failure, it is also called when a task defers or is rescheduled.
    @hookimpl
    def before_stopping(self) -> None:
        if self._running:
            (task_instance, meter), self._running = self._running, None
            usage = meter.stop()
            if task_instance.state == "up_for_retry" and not HAS_ROW_PER_ATTEMPT:
                return  # its row is the retry's already
            store = task_instance.get_template_context()["task_state_store"]
            key = f"{USAGE_KEY}{task_instance.try_number}"
            store.set(key, added(usage, store.get(key)))


class SchedulerListener:
    @hookimpl
    def on_starting(self, component: object) -> None:
        if type(component).__name__ == "Job":
            from tracehub.client.airflow import scheduler

            scheduler.install()

    @hookimpl
    def on_dag_run_success(self) -> None:
        self.on_dag_run_failed()

    @hookimpl
    def on_dag_run_failed(self) -> None:
        if uploading := sys.modules.get("tracehub.client.airflow.uploading"):
            uploading.run_ended.set()


def _listeners() -> list[object]:
    if not conf.getboolean("tracehub", "enabled", fallback=False):
        return []
    if _VERSION < (3, 3):
        logger.warning(
            "TraceHub's plugin is off: it needs Airflow 3.3. Upload the REST API's exports instead."
        )
        return []
    return [TaskListener(), SchedulerListener()]


class TraceHubPlugin(AirflowPlugin):
    name = "tracehub"
    listeners = _listeners()
