import json

from tests.airflow.exports import GRAPH, POD, as_the_command_lists, folder, instances, page, run, table, tasks
from tests.formats.samples import MARK, marked

_PRIVATE = dict.fromkeys(
    ["hostname", "unixname", "queue", "pool", "operator", "note", "rendered_map_index"], MARK
)
_NAMES = {"dag_id": MARK, "dag_run_id": MARK}
_LISTED = instances(
    **_NAMES, **_PRIVATE, executor_config=POD.replace("IMAGE", MARK), rendered_fields={MARK: MARK}
)
_STATES = table(as_the_command_lists(instances()))

FILES = [*folder().values(), GRAPH, _STATES, json.dumps(as_the_command_lists(instances()))]
RUNS = [folder(instances(executor_config=POD)), {"w/states": _STATES, "w/dag": GRAPH}]
MARKED = {
    "REST API": {
        name: text.replace("extract", MARK)
        for name, text in folder(marked(_LISTED), marked(run(**_NAMES, conf={MARK: MARK}))).items()
    },
    "command": {"states": _STATES.replace("etl", MARK), "dag": GRAPH.replace("etl", MARK)},
    "plan": json.dumps(marked(json.loads(tasks()))).replace("load", MARK),
}
FAULTY = [
    page("task_instances", instances(**{field: MARK})) for field in ("state", "start_date", "try_number")
]
LOOKALIKES = [
    ("from airflow.sdk import DAG\n", "Airflow DAG's source", "tracehub.client.airflow"),
    ('{"detail": "Not authenticated"}', "an error", "token"),
    ("dag_id    logical_date    task_id\n", "plain output", "-o json"),
    ('{"task_instances": [{"task_id": "a"}]}', "Airflow", "all their fields"),
]
