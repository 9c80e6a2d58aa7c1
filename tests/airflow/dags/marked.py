"""Every name and value holds the marker. It also has a task group, a branch not taken and a rescheduled sensor."""

import sys
import time

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, TaskGroup, task
from kubernetes import client as k8s

MARK = "xSECRETx"
CHILD = f"{sys.executable} -c 'import time; held = b\"x\" * 200 * 2**20; time.sleep(3)'"
RESOURCES = k8s.V1ResourceRequirements(requests={"cpu": "1500m", "memory": "6Gi"}, limits={"memory": "8Gi"})
CONTAINER = k8s.V1Container(name="base", image=f"registry.example/{MARK}", resources=RESOURCES)
POD = k8s.V1Pod(spec=k8s.V1PodSpec(containers=[CONTAINER], node_name=MARK))

with DAG(f"dag_{MARK}", params={MARK: MARK}, tags=["tracehub", MARK], default_args={"owner": MARK}) as dag:

    @task.branch(task_id=f"choose_{MARK}")
    def choose(ti=None):
        ti.xcom_push(MARK, f"/data/{MARK}")
        return f"group.children_{MARK}"

    @task.sensor(task_id=f"wait_{MARK}", mode="reschedule", poke_interval=10, queue=MARK)
    def wait(task_reschedule_count=0):
        until = time.process_time() + 0.5
        while time.process_time() < until:
            pass
        return task_reschedule_count > 0

    with TaskGroup("group") as group:
        BashOperator(
            task_id=f"children_{MARK}",
            bash_command=f"{CHILD} & {CHILD} & wait; echo {MARK}",
            env={MARK: MARK},
            executor_config={"pod_override": POD},
        )
        EmptyOperator(task_id=f"untaken_{MARK}")
    choose() >> group
    wait()
