"""Small inputs of our own making, and ways to read them."""

import io
import json
import tarfile
import zipfile
from functools import partial

from tracehub.formats import read
from tracehub.formats.sources import Source
from tracehub.workflow.problems import Problem


class Results:
    def __init__(self, items):
        self.items = list(items)
        self.workflows = [item for item in self.items if not isinstance(item, Problem)]
        self.problems = [item for item in self.items if isinstance(item, Problem)]
        self.faults = [problem for problem in self.problems if problem.kind != "note"]
        self.notes = " ".join(problem.cause for problem in self.problems if problem.kind == "note")
        self.run_ids = [workflow.run_id for workflow in self.workflows]

    @property
    def only(self):
        assert not self.faults
        (workflow,) = self.workflows
        return workflow

    @property
    def fault(self):
        (fault,) = self.faults
        return fault


def read_files(files, **options):
    sources = [Source(name, partial(io.BytesIO, as_bytes(content))) for name, content in files.items()]
    return Results(read(sources, **options))


def read_content(content, **options):
    return read_files({"input": content}, **options)


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def tar_of(files, mode="w"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(content))
            tar.addfile(member, io.BytesIO(as_bytes(content)))
    return packed.getvalue()


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as zipped:
        for name, content in files.items():
            zipped.writestr(name, content)
    return packed.getvalue()


def json_lines(objects):
    return "".join(json.dumps(item) + "\n" for item in objects)


def native(run_id, **task):
    return {"run_id": run_id, "tasks": [{"id": "a"}, {"id": "b", "parents": ["a"], **task}]}


BATCH_TASK = """\
M1,2,j_1,1,Terminated,1000,1010,50,0.2
M1,1,j_2,1,Terminated,2000,2005,100,0.3
R3_1_2_Stg9,,j_1,1,Terminated,1010,1040,200,101
M2_,1,j_1,1,Terminated,1003,1008,100,0.25
"""
BATCH_INSTANCE = """\
ins_1,M1,j_1,1,Failed,1000,1002,m_1,1,2,40,60,0.1,0.15
ins_9,M1,j_2,1,Terminated,2000,2005,m_1,1,1,90,100,0.1,0.2
ins_2,M1,j_1,1,Terminated,1001,1009,m_2,1,1,45,70,-1,101
ins_1,M1,j_1,1,Terminated,1003,1010,m_3,2,2,50,,0.12,0.18
"""
SACCT = """\
JobID|JobName|State|Submit|Start|End|Elapsed|Timelimit|AllocCPUS|NNodes|NTasks|ReqMem|TotalCPU|MaxRSS
71|align|COMPLETED|2024-05-13T10:00:00|2024-05-13T10:01:00|2024-05-13T11:01:00|01:00:00|1-00:00:00|4|1||16G|03:00:00|
71.batch|batch|COMPLETED|2024-05-13T10:01:00|2024-05-13T10:01:00|2024-05-13T11:01:00|01:00:00||4|1|1||00:01.500|2048K
71.0|bwa|COMPLETED|2024-05-13T10:01:00|2024-05-13T10:01:00|2024-05-13T11:01:00|01:00:00||4|1|1||02:59:58|1.50G
"""


def wfformat(tasks, sizes=None, system="Pegasus", **execution):
    """`tasks` are `(id, program, parents, input files, output files)`."""
    specified = [
        {"id": id, "name": id, "parents": parents, "inputFiles": inputs, "outputFiles": outputs}
        for id, _, parents, inputs, outputs in tasks
    ]
    executed = [
        {"id": id, "runtimeInSeconds": 10 + position, "avgCPU": 150, "command": {"program": program}}
        for position, (id, program, *_) in enumerate(tasks)
    ]
    files = [{"id": name, "sizeInBytes": size} for name, size in (sizes or {}).items()]
    return {
        "name": "demo",
        "schemaVersion": "1.5",
        "runtimeSystem": {"name": system},
        "workflow": {
            "specification": {"tasks": specified, "files": files},
            "execution": {"makespanInSeconds": 99, "executedAt": "20200408T154143+0000", "tasks": executed}
            | execution,
        },
    }


def event(name, **fields):
    return {"Event": f"SparkListener{name}"} | {key.replace("_", " "): value for key, value in fields.items()}


def stage(number, parents=(), rdds=None, tasks=1):
    return {
        "Stage ID": number,
        "Number of Tasks": tasks,
        "Parent IDs": list(parents),
        "RDD Info": [{"RDD ID": rdd} for rdd in rdds or [100 + number]],
    }


def task_end(number, index=0, reason=None, attempt=0, partition=-1):
    return event(
        "TaskEnd",
        Stage_ID=number,
        Stage_Attempt_ID=attempt,
        Task_Type="ShuffleMapTask",
        Task_End_Reason=reason or {"Reason": "Success"},
        Task_Info={"Index": index, "Partition ID": partition},
        Task_Metrics={
            "Executor Run Time": 2000,
            "Executor CPU Time": 10**9,
            "Input Metrics": {"Bytes Read": 64},
        },
    )


def stage_run(info, attempts=None):
    timed = info | {"Submission Time": 1_700_000_001_000, "Completion Time": 1_700_000_004_000}
    attempts = attempts or [task_end(info["Stage ID"], index) for index in range(info["Number of Tasks"])]
    return [event("StageSubmitted", Stage_Info=info), *attempts, event("StageCompleted", Stage_Info=timed)]


def spark_job(number, stages, events, result="JobSucceeded"):
    end = event("JobEnd", Job_ID=number, Job_Result={"Result": result})
    return [event("JobStart", Job_ID=number, Stage_Infos=stages), *events, end]


def spark_application(events):
    start = event("ApplicationStart", App_ID="app-1", Timestamp=1_700_000_000_000)
    return [event("LogStart"), start, *events, event("ApplicationEnd", Timestamp=1_700_000_010_000)]


_MAP, _REDUCE = stage(0, tasks=2), stage(1, [0])
SPARK_EVENTS = spark_application(spark_job(0, [_MAP, _REDUCE], [*stage_run(_MAP), *stage_run(_REDUCE)]))

SAMPLES = {
    "native": json_lines([native("one"), native("two")]),
    "alibaba": BATCH_TASK,
    "slurm": SACCT,
    "spark": json_lines(SPARK_EVENTS),
    "wfformat": json.dumps(wfformat([("x", "split", [], [], []), ("y", "map", ["x"], [], [])]), indent=1),
}
