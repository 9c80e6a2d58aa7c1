import json

import yaml

from tests.argo.runs import Run, container, etl, etl_run, manifest, step, steps
from tests.formats.samples import MARK


def _marked_run():
    values = {
        "parameters": [{"name": MARK, "value": MARK}],
        "artifacts": [{"name": MARK, "path": f"/{MARK}"}],
    }
    work = container("work", {"memory": "1Gi"}, inputs=values, nodeSelector={MARK: MARK})
    work["container"] |= {"image": MARK, "args": [MARK], "env": [{"name": MARK, "value": MARK}]}
    work["podSpecPatch"] = json.dumps({"hostname": MARK})
    item = f"{MARK}.onExit.{MARK}"
    plan = manifest(
        steps("main", [step("each", "work", withItems=[item], arguments=values)]),
        work,
        arguments=values,
        serviceAccountName=MARK,
    )
    plan["metadata"] |= {"labels": {MARK: MARK}, "annotations": {MARK: MARK}}
    private = dict.fromkeys(["hostNodeName", "podIP", "displayName", "message"], MARK)
    run = Run(plan, kind="Steps")
    run.pod(f"[0].each(0:{item})", "work", 0, 60, "Failed", gib=1, inputs=values, outputs=values, **private)
    for series in run.series:
        series["metric"] |= dict.fromkeys(["image", "node", "instance", "id"], MARK)
    return run.ended(70, "Failed")


_RUN = etl_run(parts=1)
_BARE = {key: _RUN.document[key] for key in ("metadata", "spec", "status")}

FILES = [
    *_RUN.files.values(),
    f"# A comment\n---\n{yaml.safe_dump(etl())}",
    yaml.safe_dump(etl() | {"kind": "WorkflowTemplate"}),
    *(dump(each) for dump in (json.dumps, yaml.safe_dump) for each in (_BARE, [_BARE], {"items": [_BARE]})),
    json.dumps(_RUN.document, indent=2),
    json.dumps(_RUN.series),
]
RUNS = [_RUN.files, {"run.json": json.dumps(_RUN.document)}]
MARKED = {"run": _marked_run().files, "plan": json.dumps(_marked_run().document | {"status": None})}
FAULTY = [
    *(json.dumps(_RUN.document).replace(value, MARK) for value in ("16Gi", "2025-06", "transform.Succeeded")),
    json.dumps(_RUN.document | {"status": {"nodes": {MARK: {"name": [MARK]}}}}),
    json.dumps(_RUN.document | {"status": {"compressedNodes": MARK}}),
    *(f"{yaml.safe_dump(etl())}{text}\n" for text in (f"a: *{MARK}", f"a: [{MARK}", f"{MARK}: 1\n{MARK}: 2")),
    _RUN.metrics.replace('"0.0"', f'"{MARK}"'),
]
LOOKALIKES = [
    ("Name:  etl-x\nStatus:  Succeeded\n\nSTEP   TEMPLATE  PODNAME  DURATION\n", "argo get", "-o yaml"),
    ("NAME    STATUS   AGE  DURATION  PRIORITY\n", "argo list", "-o json"),
    ('container_memory_working_set_bytes{pod="a"} 1\n', "one scrape", "/api/v1/query"),
    ('{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}', "Kubernetes object", "native"),
]
PUBLISHED = "argo"
