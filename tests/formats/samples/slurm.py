import json

from tests.formats.inputs import SACCT
from tests.formats.samples import MARK, marked
from tests.formats.test_sbatch_scripts import script


def _marked_sacct():
    header, *rows = SACCT.replace("align", MARK).replace("bwa", MARK).splitlines()
    columns = ["User", "Account", "Cluster", "NodeList", "WorkDir", "SubmitLine", "Comment", "Partition"]
    return "\n".join(["|".join([header, *columns]), *(row + f"|{MARK}" * len(columns) for row in rows)])


_JOB = {"job_id": 1, "name": MARK, "user": MARK, "time": {"submission": 1_700_000_000, "elapsed": 5}}

FILES = [
    SACCT,
    "JobID,JobName,User,Account,State,AllocCPUS,NNodes,ReqCPUS,NTasks\n1,a,b,c,FAILED,1,1,1,1\n",
    json.dumps({"meta": {"slurm": {}}, "jobs": [{"steps": [{"tasks": {"count": 1}, "id": 0}]}]}),
    script("-c 2", body="sacct -o JobID,State,Elapsed,MaxRSS\n"),
]
RUNS = [{"w/input": SACCT}]
MARKED = {
    "sacct": _marked_sacct(),
    "sacct --json": json.dumps(marked({"jobs": [_JOB]})),
    "sbatch": f"#!/bin/sh\n#SBATCH -J {MARK} -A {MARK} -c 2\n{MARK}\n",
}
FAULTY = [SACCT.replace(value, MARK) for value in ("16G", "COMPLETED", "01:00:00", "71.0")]
LOOKALIKES = [
    (SACCT.partition("\n")[2], "without its header", "sacct --parsable2"),
    ("5,a,b,c,FAILED,1,1,1,00:01:00\n", "without its header", "sacct --parsable2"),
    ("Submit|ReqMem|State\n2024-01-01|1G|FAILED\n", "without JobID", "sacct --parsable2"),
    ("Job ID: 5\nState: TIMEOUT (exit code 0)\n", "seff", "sacct --parsable2"),
    ('{"jobs": [{"job_state": "RUNNING"}], "meta": {"slurm": {}}}', "squeue", "sacct"),
]
PUBLISHED = "slurm"
