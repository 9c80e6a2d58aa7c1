import json

from tests.formats.inputs import SAMPLES, native
from tests.formats.samples import MARK, marked

FILES = [
    SAMPLES["native"],
    json.dumps({"tasks": [{"parents": ["name", "hash", "realtime", "x"], "id": "JobID"}]}),
]
RUNS = [{"w/input": SAMPLES["native"]}]
MARKED = {"trace": json.dumps(marked(native(MARK, id=MARK)))}
FAULTY = [
    *(json.dumps(native("r") | {key: MARK}) for key in ("schema", "status", "started_at", "runtime_s")),
    json.dumps(native("r") | {"status": f"{MARK} - at `$.{MARK}`"}),
    json.dumps({"schema": f"x - at `$.{MARK}`"}),
    json.dumps(native("r", measured={"outcome": [MARK]})),
    json.dumps(native("r", **{MARK: float("nan")})),
    json.dumps(native("r", parents=[MARK])),
    f'{{"tasks": {MARK}}}',
]
LOOKALIKES = [
    ('{"id": "7", "workflowName": "w", "calls": {}}', "Cromwell", "native format"),
    ('{"steps": [{"name": "a"}]}', "of no engine", "native format"),
    ('{"id": "a", "flow_id": "b", "state_type": "COMPLETED"}', "of no engine", "native format"),
    ('{"run_id": "a", "state": "COMPLETE", "task_logs": []}', "WES", "native format"),
    ('{"tasks": [{"taskArn": "a"}]}', "ECS", "native format"),
]
