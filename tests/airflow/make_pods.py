"""Run in Airflow's environment: schedules tasks as for KubernetesExecutor, and prints the resources of their pods.

No cluster is called. Nothing is committed, so the scheduler that runs beside this sees none of it.
"""

import json
import runpy
import sys
from datetime import UTC, datetime

from airflow.dag_processing.dagbag import DagBag
from airflow.models.serialized_dag import SerializedDagModel
from airflow.providers.cncf.kubernetes.pod_generator import PodGenerator
from airflow.utils.session import create_session
from airflow.utils.types import DagRunTriggeredByType
from kubernetes import client as k8s

from tracehub.client.airflow import advisor, scheduler

RESOURCES = k8s.V1ResourceRequirements(
    requests={"cpu": "250m", "memory": "700Mi"}, limits={"memory": "800Mi", "nvidia.com/gpu": "1"}
)
TEMPLATE = k8s.V1Pod(spec=k8s.V1PodSpec(containers=[k8s.V1Container(name="base", resources=RESOURCES)]))


def resources(executor_config):
    pod = PodGenerator.construct_pod(
        dag_id="d",
        task_id="t",
        pod_id="p",
        try_number=1,
        kube_image="i",
        date=None,
        args=[],
        pod_override_object=PodGenerator.from_obj(executor_config),
        base_worker_pod=TEMPLATE,
        namespace="n",
        scheduler_job_id="1",
        with_mutation_hook=True,
    )
    return pod.spec.containers[0].resources.to_dict()


def by_the_plugin(dag_id, state):
    with create_session() as session:
        dag = SerializedDagModel.get_dag(dag_id, session=session)
        run = dag.create_dagrun(
            run_id="pods",
            run_after=datetime.now(UTC),
            run_type="manual",
            triggered_by=DagRunTriggeredByType.TEST,
            state="running",
            session=session,
        )
        instances = run.get_task_instances(session=session)
        for each in instances:
            each.task, each.state, each.try_number = dag.get_task(each.task_id), state, 2 if state else 0
        run.schedule_tis(instances, session=session)
        session.flush()
        session.expire_all()
        found = {each.task_id: resources(each.executor_config) for each in instances}
        session.rollback()
    return found


def by_the_config(path):
    dag = DagBag("dags/word_counts.py").dags["word_counts"]
    runpy.run_path(path)["apply"](dag, queues={"large": 64, "small": 1}, timeouts=True)
    return {
        task.task_id: [resources(task.executor_config), task.queue, task.execution_timeout.total_seconds()]
        for task in dag.tasks
    }


advisor.MOST_WAIT_S = 60  # the test is not of this machine's speed
scheduler.RunUploader.run_for_ever = lambda _: None
scheduler.install()
found = {
    "first": by_the_plugin("word_counts", None) | by_the_plugin("dag_xSECRETx", None),
    "retry": by_the_plugin("word_counts", "up_for_retry") | by_the_plugin("dag_xSECRETx", "up_for_retry"),
    "config": by_the_config(sys.argv[1]),
}
print("FOUND", json.dumps(found))
