"""Asking the hub from a loop that must not wait for it."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from tracehub.client.client import Client
from tracehub.client.errors import ClientError, HubUnavailable
from tracehub.workflow.estimate import Estimate, TaskEstimate
from tracehub.workflow.types import Workflow

logger = logging.getLogger(__name__)

# One scheduler serves all runs in turn, so they share one allowance of waiting, which refills slowly.
MOST_WAIT_S = 0.8
_WAITING_SHARE = 0.1
_REST_S = 30  # after a failure, in which nobody waits for the hub


class Advice(NamedTuple):
    plan: Workflow
    estimate: Estimate
    task: TaskEstimate


class Advisor:
    """An answer that comes too late is kept for the DAG's next tasks."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._advice: dict[str, dict[str, Advice]] = {}
        self._questions: dict[str, tuple[Workflow, threading.Event]] = {}  # the latest of each DAG
        self._asked = threading.Condition()
        self._allowance_s, self._counted_at = MOST_WAIT_S, time.monotonic()
        self._resting_until = 0.0
        threading.Thread(target=self._answer_for_ever, name="tracehub-advisor", daemon=True).start()

    def advise(self, dag_id: str, running_plan: Callable[[], Workflow]) -> dict[str, Advice]:
        """By task: the hub's answer about this run or, where it is slow or away, its last about the DAG."""
        if time.monotonic() >= self._resting_until:
            answered = threading.Event()
            question = running_plan(), answered
            with self._asked:
                self._questions[dag_id] = question
                self._asked.notify()
            self._wait_for(answered)
        return self._advice.get(dag_id, {})

    def _wait_for(self, answered: threading.Event) -> None:
        start = time.monotonic()
        allowed_s = min(self._allowance_s + (start - self._counted_at) * _WAITING_SHARE, MOST_WAIT_S)
        answered.wait(max(allowed_s, 0))
        self._counted_at = time.monotonic()
        self._allowance_s = allowed_s - (self._counted_at - start)

    def _answer_for_ever(self) -> None:
        while True:
            with self._asked:
                self._asked.wait_for(lambda: self._questions)
                dag_id = next(iter(self._questions))
                plan, answered = self._questions.pop(dag_id)
            try:
                self._keep(dag_id, plan, self._client.estimate(plan))
            except Exception as error:
                if isinstance(error, HubUnavailable):
                    self._resting_until = time.monotonic() + _REST_S
                is_expected = isinstance(error, ClientError)
                logger.warning("TraceHub gave no advice on %s: %s", dag_id, error, exc_info=not is_expected)
            answered.set()

    def _keep(self, dag_id: str, plan: Workflow, estimate: Estimate) -> None:
        before = self._advice.get(dag_id, {})
        told = {warning for advice in before.values() for warning in advice.estimate.warnings}
        for warning in estimate.warnings:
            if warning not in told:
                logger.info("TraceHub on %s: %s", dag_id, warning)
        # What it says of a finished task is what this run measured, and no advice for the next.
        fresh = {task.id: Advice(plan, estimate, task) for task in estimate.tasks if not task.finished}
        self._advice[dag_id] = before | fresh
