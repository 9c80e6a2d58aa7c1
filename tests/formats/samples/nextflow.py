import json

from tests.formats import parts
from tests.formats.engine_files import nextflow_report, nextflow_row, nextflow_trace
from tests.formats.samples import MARK, marked
from tests.formats.test_nextflow_dags import CYTOSCAPE, DOT, MERMAID

_FIELDS = (
    "task_id hash native_id name status exit submit duration realtime %cpu peak_rss peak_vmem rchar wchar"
)
_RAW_TRACE = nextflow_trace(
    [
        dict.fromkeys(_FIELDS.split(), 7) | nextflow_row(1, "A (x)", status=status)
        for status in ("FAILED", "RUNNING")
    ]
)
_ROWS = [nextflow_row(1, "RNA:PREP:TRIM (a)", memory="2 GB"), nextflow_row(2, "REPORT")]

FILES = [
    *parts.RUNS["nextflow"][0].values(),
    _RAW_TRACE,
    _RAW_TRACE.replace("\t", ","),
    json.dumps({"tasks": [{"id": 3, "taskId": 1, "process": "A", "status": "COMPLETED"}]}),
]
RUNS = [
    {"w/trace.txt": nextflow_trace(_ROWS), "w/dag.html": dag, "w/report.html": nextflow_report(_ROWS)}
    for dag in (DOT, CYTOSCAPE, MERMAID)
]
MARKED = {
    "seqera": json.dumps(marked([{"taskId": 1, "process": "QC", "name": f"QC ({MARK})", "script": MARK}]))
}
LOOKALIKES = [
    (_RAW_TRACE.partition("\n")[2], "Nextflow trace with no header", "-with-trace"),
    ('{"runName": "a", "event": "process_completed"}', "weblog", "-with-trace"),
]
PUBLISHED = "nextflow"
