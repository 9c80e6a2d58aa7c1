import io
import json
from functools import partial

import pytest

from tests.formats import inputs, parts
from tests.formats.engine_files import nextflow_row, nextflow_trace, read_files
from tests.formats.test_sbatch_scripts import script
from tests.formats.test_snakemake_odd_runs import EFFICIENCY
from tests.formats.test_snakemake_plans import DOT, DRY_RUN
from tests.real_data import real_data
from tracehub.formats import registry
from tracehub.formats.files import File
from tracehub.formats.limits import LOCAL_LIMITS
from tracehub.formats.sources import Source, from_paths
from tracehub.formats.streams import Budget

FIELDS = (
    "task_id hash native_id name status exit submit duration realtime %cpu peak_rss peak_vmem rchar wchar"
)
RAW_TRACE = nextflow_trace(
    [
        dict.fromkeys(FIELDS.split(), 7) | nextflow_row(1, "A (x)", status=status)
        for status in ("FAILED", "RUNNING")
    ]
)
TASK = {"id": 3, "taskId": 1, "process": "A", "status": "COMPLETED"}
FILES = [
    *inputs.SAMPLES.items(),
    *((engine, text) for engine in ("nextflow", "snakemake") for text in parts.RUNS[engine][0].values()),
    ("alibaba", inputs.BATCH_INSTANCE),
    ("native", json.dumps({"tasks": [{"parents": ["name", "hash", "realtime", "x"], "id": "JobID"}]})),
    ("nextflow", RAW_TRACE),
    ("nextflow", RAW_TRACE.replace("\t", ",")),
    ("nextflow", json.dumps({"tasks": [TASK]})),
    ("slurm", "JobID,JobName,User,Account,State,AllocCPUS,NNodes,ReqCPUS,NTasks\n1,a,b,c,FAILED,1,1,1,1\n"),
    ("slurm", json.dumps({"meta": {"slurm": {}}, "jobs": [{"steps": [{"tasks": {"count": 1}, "id": 0}]}]})),
    ("slurm", script("-c 2", body="sacct -o JobID,State,Elapsed,MaxRSS\n")),
    *(("snakemake", text) for text in (DOT, DRY_RUN, EFFICIENCY)),
    ("spark", parts.RUNS["databricks"][0]["eventlog"]),
]


def readers_of(source):
    """Those with the strongest evidence."""
    file = File(source, Budget(LOCAL_LIMITS))
    for test in ("claims", "guesses"):
        engines = [
            engine for engine in registry.engines() if hasattr(engine, test) and getattr(engine, test)(file)
        ]
        if engines:
            return [engine.__name__.rpartition(".")[2] for engine in engines]
    return []


@pytest.mark.parametrize(("engine", "text"), FILES, ids=[engine for engine, _ in FILES])
def test_no_engines_file_is_claimed_by_another_reader(engine, text):
    assert readers_of(Source("file", partial(io.BytesIO, text.encode()))) == [engine]


@pytest.mark.parametrize("engine", ["nextflow", "snakemake", "slurm", "spark", "wfformat"])
def test_no_published_file_is_claimed_by_another_reader(engine):
    assert {reader for source in from_paths([real_data(engine)]) for reader in readers_of(source)} == {engine}


@pytest.mark.parametrize(
    ("text", "kind", "advice"),
    [
        (RAW_TRACE.partition("\n")[2], "Nextflow trace with no header", "-with-trace"),
        (inputs.SACCT.partition("\n")[2], "without its header", "sacct --parsable2"),
        ("5,a,b,c,FAILED,1,1,1,00:01:00\n", "without its header", "sacct --parsable2"),
        ("Submit|ReqMem|State\n2024-01-01|1G|FAILED\n", "without JobID", "sacct --parsable2"),
        ("Job ID: 5\nState: TIMEOUT (exit code 0)\n", "seff", "sacct --parsable2"),
        ("ZV\0\0\4text", "lzf", "zstd"),
        ('{"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow"}', "Argo", "native format"),
        ('{"task_instances": [{"task_id": "a"}]}', "Airflow", "native format"),
        ('{"id": "7", "workflowName": "w", "calls": {}}', "Cromwell", "native format"),
        ('[{"id": "app-1", "attempts": [{"sparkUser": "u"}]}]', "History Server", "event log"),
        ('{"jobs": [{"job_state": "RUNNING"}], "meta": {"slurm": {}}}', "squeue", "sacct"),
        ('{"steps": [{"name": "a"}]}', "of no engine", "native format"),
        ('{"id": "a", "flow_id": "b", "state_type": "COMPLETED"}', "of no engine", "native format"),
        ('{"run_id": "a", "state": "COMPLETE", "task_logs": []}', "WES", "native format"),
        ('{"tasks": [{"taskArn": "a"}]}', "ECS", "native format"),
        ('{"runName": "a", "event": "process_completed"}', "weblog", "-with-trace"),
    ],
)
def test_a_file_that_no_reader_knows_is_named_with_what_to_give_instead(text, kind, advice):
    read = read_files({"file": text}, in_folder=False)
    assert not read.workflows
    assert kind in read.said("unreadable")
    assert advice in read.said("unreadable")


def test_a_folder_that_gives_nothing_says_what_its_files_are():
    assert "seff" in read_files({"5.txt": "Job ID: 5\nState: FAILED\n", "notes": "none"}).said("skipped")
