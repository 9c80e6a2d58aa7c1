"""The plugin's part in the scheduler.

Airflow calls `task_instance_mutation_hook` when it creates a run, expands a task or retries one, and has no hook
for the moment at which a task's parents have finished. That moment is `DagRun.schedule_tis`, so it is wrapped.
"""

import logging
import threading
from collections.abc import Iterable
from functools import cache, wraps
from typing import Any

from airflow.configuration import conf
from airflow.executors.executor_loader import ExecutorLoader
from airflow.models.dagrun import DagRun

from tracehub.client.airflow.advisor import Advice, Advisor
from tracehub.client.airflow.plugin import HAS_ROW_PER_ATTEMPT
from tracehub.client.airflow.pods import with_requests
from tracehub.client.airflow.records import workflow_of
from tracehub.client.airflow.settings import OPTIONS, Settings
from tracehub.client.airflow.uploading import RunUploader
from tracehub.client.client import Client
from tracehub.client.errors import ClientError
from tracehub.exports.airflow import pod_requests, size
from tracehub.exports.settings import Setting

logger = logging.getLogger(__name__)

TAG = "tracehub"
_PATIENCE_S = 10


@cache
def install() -> None:
    schedule = DagRun.schedule_tis

    @wraps(schedule)
    def schedule_tis(dag_run: Any, schedulable_tis: Iterable[Any], *args: Any, **options: Any) -> int:
        ready = list(schedulable_tis)
        count = schedule(dag_run, ready, *args, **options)
        # Only afterwards, as Airflow resets a retry's queue in there. Both are committed together.
        try:
            if sizer := _start():
                sizer.size(dag_run, ready, options["session"])
        except Exception:
            logger.exception("TraceHub left the tasks of %s as they are", dag_run.dag_id)
        return count

    DagRun.schedule_tis = schedule_tis


@cache
def _start() -> "Sizer | None":
    """At the first call of `schedule_tis`: until then, a scheduler looks like any other of Airflow's jobs."""
    try:
        settings = Settings.parse({name: conf.get("tracehub", name, fallback="") for name in OPTIONS})
        for_uploads, for_advice = Client(patience_s=_PATIENCE_S), Client(patience_s=_PATIENCE_S)
    except (ValueError, OSError, ClientError) as error:
        logger.error("TraceHub's plugin is off: %s", error)
        return None
    uploader = RunUploader(for_uploads, private=settings.private)
    threading.Thread(target=uploader.run_for_ever, name="tracehub-uploader", daemon=True).start()
    return Sizer(settings, Advisor(for_advice))


class Sizer:
    def __init__(self, settings: Settings, advisor: Advisor) -> None:
        self._settings, self._advisor = settings, advisor
        self._default_queue = conf.get("operators", "default_queue")

    def size(self, dag_run: Any, ready: list[Any], session: Any) -> None:
        ready = [instance for instance in ready if instance.is_schedulable]
        if not ready or TAG not in (dag := dag_run.get_dag()).tags:
            return
        advice = self._advisor.advise(dag_run.dag_id, lambda: workflow_of(dag_run, dag, session))
        sized: dict[str, Setting] = {}
        for instance in ready:
            if instance.task_id not in advice:
                continue
            attempt = _attempt(instance)
            if _runs_in_a_pod(instance.executor):
                if instance.task_id not in sized:
                    sized |= self._sized(advice, instance.task_id)
                if requests := pod_requests(sized[instance.task_id], attempt):
                    instance.executor_config = with_requests(instance.executor_config, requests, attempt)
                    _log(instance, requests, advice[instance.task_id])
            elif self._may_move(instance) and (
                queue := self._settings.queue_for(advice[instance.task_id].task, attempt)
            ):
                instance.queue = queue
                _log(instance, f"the queue {queue}", advice[instance.task_id])

    def _may_move(self, instance: Any) -> bool:
        """A queue that the author or a policy chose may be the only one that can run the task."""
        was_moved = instance.state == "up_for_retry" and instance.queue in self._settings.queues
        return instance.task.queue == self._default_queue and (
            instance.queue == self._default_queue or was_moved
        )

    def _sized(self, advice: dict[str, Advice], name: str) -> dict[str, Setting]:
        """All tasks whose advice is from the same answer as this one's."""
        plan, estimate, _ = advice[name]
        settings = size([(plan, estimate)], self._settings.caps).settings
        return {
            each.name: each for each in settings if each.name in advice and advice[each.name].plan is plan
        }


def _attempt(instance: Any) -> int:
    """Counted from the last time that the task was cleared. The object still has its state from before."""
    if instance.state != "up_for_retry":
        return 1
    number = instance.try_number if HAS_ROW_PER_ATTEMPT else instance.try_number + 1
    return max(number - (instance.max_tries - instance.task.retries), 2)


@cache
def _runs_in_a_pod(executor: str | None) -> bool:
    if executor:
        name = ExecutorLoader.lookup_executor_name_by_str(executor)
    else:
        name = ExecutorLoader.get_default_executor_name()
    return name.module_path.endswith(".KubernetesExecutor")


def _log(instance: Any, given: object, advice: Advice) -> None:
    task = advice.task
    logger.info(
        "TraceHub gives %s.%s in %s %s (memory %s, CPU %s): %s",
        *(instance.dag_id, instance.task_id, instance.run_id, given),
        *(task.memory.resource_class or "unclassed", task.cpu.resource_class or "unclassed", task.basis),
    )
