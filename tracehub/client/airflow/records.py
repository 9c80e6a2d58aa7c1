"""A DAG run from Airflow's database. Only the columns named here are read."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from airflow.models.task_state_store import TaskStateStoreModel as Stored
from airflow.models.taskinstance import TaskInstance
from sqlalchemy import select

from tracehub.client.airflow.nodes import nodes_of, pod_of
from tracehub.client.airflow.plugin import HAS_ROW_PER_ATTEMPT, USAGE_KEY
from tracehub.client.airflow.pods import granted_memory
from tracehub.formats.airflow.pods import requests_of
from tracehub.formats.airflow.run import AttemptUsage, Run, Try, as_trace
from tracehub.formats.kubernetes import quantity
from tracehub.workflow.types import Workflow

# A region tells apart the passes of a loop.
_INSTANCE = ("region_id", "region_index") if hasattr(TaskInstance, "region_id") else ("map_index",)
_COLUMNS = ("task_id", "try_number", "state", "start_date", "end_date", "executor_config", *_INSTANCE)


def workflow_of(dag_run: Any, dag: Any, session: Any) -> Workflow:
    run = Run(
        dag_id=dag_run.dag_id,
        run_id=dag_run.run_id,
        state=dag_run.state,
        start=_seconds(dag_run.start_date),
        end=_seconds(dag_run.end_date),
    )
    usages = dict(_usages(dag_run, session))
    tries = []
    for name, number, state, start, end, config, *instance in _attempts(dag_run, session):
        pod = pod_of(config)
        requested = requests_of(pod)
        tries.append(
            Try(
                task_id=name,
                instance=tuple(instance),
                number=number,
                state=state or "",
                start=_seconds(start),
                end=_seconds(end),
                requested=requested,
                memory_granted=quantity(granted_memory(pod)),
                usage=usages.get((name, f"{USAGE_KEY}{number}", *instance)),
            )
        )
    return as_trace(run, tries, nodes_of(dag))


def _attempts(dag_run: Any, session: Any) -> Iterator[Any]:
    tables = [TaskInstance]
    if not HAS_ROW_PER_ATTEMPT:
        from airflow.models.taskinstancehistory import TaskInstanceHistory

        tables.append(TaskInstanceHistory)
    for table in tables:
        query = select(*(getattr(table, name) for name in _COLUMNS))
        query = query.where(table.dag_id == dag_run.dag_id, table.run_id == dag_run.run_id)
        yield from session.execute(query.execution_options(include_all_attempts=True))


def _usages(dag_run: Any, session: Any) -> Iterator[tuple[tuple, AttemptUsage]]:
    query = select(Stored.value, Stored.task_id, Stored.key, *(getattr(Stored, name) for name in _INSTANCE))
    for value, *key in session.execute(
        query.where(Stored.dag_run_id == dag_run.id, Stored.key.startswith(USAGE_KEY))
    ):
        try:
            yield tuple(key), msgspec.json.decode(value, type=AttemptUsage)
        except msgspec.DecodeError:
            continue  # a reference into a store of the workers' own


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
