"""Uploading the runs that have ended, from a thread of the scheduler. Airflow's database says what is owed."""

import logging
import threading
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.models.dagbag import DBDagBag
from airflow.models.dagrun import DagRun
from airflow.models.variable import Variable
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from tracehub.client.airflow.records import workflow_of
from tracehub.client.client import Client
from tracehub.client.errors import ClientError
from tracehub.workflow.types import Workflow

logger = logging.getLogger(__name__)

run_ended = threading.Event()

VARIABLE = "tracehub_uploaded_until"
# A task's usage is stored just after its state, so it may still be on its way when the run ends.
_SETTLING = timedelta(seconds=5)
# Another scheduler may commit a run's end well after the time that it gives.
_OVERLAP = timedelta(minutes=5)
_RETRY_S = 30
_BATCH_RUNS = 100


class RunUploader:
    def __init__(self, client: Client, *, private: bool) -> None:
        self._client, self._private = client, private
        self._started = datetime.now(UTC)
        self._sent: set[tuple[int, datetime]] = set()  # those within the overlap

    def run_for_ever(self) -> None:
        while True:
            run_ended.clear()
            try:
                self._upload_what_is_owed()
            except Exception as error:
                is_expected = isinstance(error, ClientError)
                logger.warning("TraceHub will upload later: %s", error, exc_info=not is_expected)
                time.sleep(_RETRY_S)
            else:
                run_ended.wait()
                time.sleep(_SETTLING.total_seconds())

    def _upload_what_is_owed(self) -> None:
        now = datetime.now(UTC)
        with create_session(scoped=False) as session:
            stored = session.scalar(select(Variable).where(Variable.key == VARIABLE))
            until = datetime.fromisoformat(stored.val) if stored else self._started
            until = until.replace(tzinfo=until.tzinfo or UTC)
            query = select(DagRun.id, DagRun.end_date).where(
                DagRun.state.in_(["success", "failed"]), DagRun.end_date > until - _OVERLAP
            )
            ended = [tuple(row) for row in session.execute(query.order_by(DagRun.end_date))]
        if not stored:
            _remember(until)
        self._sent.intersection_update(ended)
        owed = [run for run in ended if run not in self._sent and run[1] <= now - _SETTLING]
        if len(owed) + len(self._sent) < len(ended):
            run_ended.set()
        for start in range(0, len(owed), _BATCH_RUNS):
            batch = owed[start : start + _BATCH_RUNS]
            self._upload([run_id for run_id, _ in batch])
            self._sent.update(batch)
            _remember(until := max(until, batch[-1][1]))

    def _upload(self, ids: list[int]) -> None:
        dags = DBDagBag()
        with create_session(scoped=False) as session:
            runs = session.scalars(select(DagRun).where(DagRun.id.in_(ids))).all()
            workflows = [each for run in runs if (each := _workflow(run, dags, session))]
        if workflows:
            summary = self._client.upload(workflows, private=self._private)
            logger.info("TraceHub was sent runs: %d", summary.sent)
            for problem in summary.problems:
                logger.warning("TraceHub left out %s", problem)


def _workflow(run: Any, dags: Any, session: Any) -> Workflow | None:
    """One run that cannot be read must not hold up the others."""
    if run.triggered_by == DagRunTriggeredByType.TEST:  # its tasks shared one process
        return None
    try:
        dag = dags.get_dag_for_run(run, session=session)
        workflow = workflow_of(run, dag, session) if dag else None
    except SQLAlchemyError:
        raise
    except Exception:
        logger.exception("TraceHub left out run %s of %s", run.run_id, run.dag_id)
        return None
    return workflow if workflow and any(task.has_outcome for task in workflow.tasks) else None


def _remember(until: datetime) -> None:
    with create_session(scoped=False) as session:
        Variable.set(
            VARIABLE, until.isoformat(), "TraceHub has the runs that ended by then.", session=session
        )
