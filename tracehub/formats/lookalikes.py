"""Files that people take for a run's records and that no reader knows, each with what to give instead."""

import re

from tracehub.formats.files import File

_SACCT = (
    "give the output of `sacct --parsable2`, with its header and JobID (the engines' page has the fields)"
)
_NEXTFLOW = "give the run's trace (-with-trace) or report (-with-report)"
_NATIVE = "no reader knows it, so write its tasks in the native format, tracehub/1"
_STATE = r"(?:COMPLETED|FAILED|CANCELLED|TIMEOUT|OUT_OF_ME|RUNNING|PENDING)"

NAMED = ("this looks like", "this is compressed")

_HEAD_LENGTH = 8192
# What a file is, what to do, and the patterns that its head must all match. The first kind that fits counts.
_TEXTS = [
    ("a summary by Slurm's seff", _SACCT, r"^Job ID: ", r"^(?:State|Cluster): "),
    ("the output of Slurm's scontrol", _SACCT, r"^JobId=\d"),
    ("the output of Slurm's squeue", _SACCT, r"JOBID +PARTITION +NAME"),
    (
        "sacct's output without JobID",
        _SACCT,
        r"\A.*\b(?:ReqMem|MaxRSS|AllocCPUS|ReqCPUS|TotalCPU|CPUTimeRAW)\b",
    ),
    (
        "sacct's output without its header",
        _SACCT,
        rf"\A\s*\d[\w.+\[\]-]*[| ,].*\b{_STATE}",
        r"\d:\d\d:\d\d|\|",
    ),
    ("the list of runs by `nextflow log`", _NEXTFLOW, r"^TIMESTAMP\s+DURATION\s+RUN NAME"),
    ("Nextflow's own log", _NEXTFLOW, r"\] (?:DEBUG|INFO ) nextflow\.|N E X T F L O W"),
    (
        "a Nextflow trace with no header, as `nextflow log -f` prints it",
        f"put the fields' names on a first line, or {_NEXTFLOW}",
        r"\A(?:.*\t)?(?:COMPLETED|CACHED|FAILED|ABORTED)(?:\t|\r?$)",
        r"\A.*\t",
    ),
    ("a record of PBS or Torque", _NATIVE, r"resources_used\.\w+ ?="),
    ("a job report of LSF", _NATIVE, r"^Resource usage summary:|^Sender: LSF"),
    ("an Argo workflow", _NATIVE, r"^apiVersion: argoproj\.io/"),
]
_DOCUMENTS = [
    ("an Argo workflow", _NATIVE, r'"argoproj\.io/'),
    ("Airflow's JSON", _NATIVE, r'"(?:dag_id|task_instances|dag_runs)"\s*:'),
    ("Cromwell's metadata", _NATIVE, r'"(?:workflowName|workflowProcessingEvents|executionStatus)"\s*:'),
    ("a Kubernetes object", _NATIVE, r'"apiVersion"\s*:', r'"kind"\s*:'),
    ("a Databricks job", "give the cluster's Spark event log", r'"(?:task_key|run_page_url)"\s*:'),
    (
        "an answer of Spark's History Server",
        "give the event log, which it serves as a zip",
        r'"(?:sparkUser|stageIds?|appSparkVersion)"\s*:',
    ),
    (
        "Spark's events in an array",
        "give the log as Spark wrote it, one event a line",
        r'"Event"\s*:\s*"Spark',
    ),
    ("the output of Slurm's squeue or scontrol", _SACCT, r'"job_state"\s*:'),
    ("an event of Nextflow's weblog", _NEXTFLOW, r'"runName"\s*:', r'"event"\s*:'),
    ("Seqera's summary of a run", "give its task list, workflow-tasks.json", r'"(?:runName|sessionId)"\s*:'),
    ("AWS Batch's JSON", _NATIVE, r'"jobQueue"\s*:'),
    ("a task list of AWS ECS", _NATIVE, r'"taskArn"\s*:'),
    ("a run log of GA4GH WES", _NATIVE, r'"(?:task_logs|run_log)"\s*:'),
    ("a task list of GA4GH TES", _NATIVE, r'"executors"\s*:\s*\['),
    ("a Galaxy workflow", _NATIVE, r'"a_galaxy_workflow"\s*:'),
]
_has_native_field = re.compile(r'"(?:tasks|run_id|engine|schema|runtime_s|parents)"\s*:').search
_COMPRESSED = {
    b"LZ4Block": "lz4",
    b"\x04\x22\x4d\x18": "lz4",
    b"\x82SNAPPY": "snappy",
    b"ZV\x00": "lzf",
    b"ZV\x01": "lzf",
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
}


def why_not_read(file: File) -> str | None:
    for start, codec in _COMPRESSED.items():
        if file.head.startswith(start):
            advice = "for Spark, set spark.eventLog.compression.codec=zstd"
            return f"this is compressed with {codec}, and only gzip and zstd are expanded ({advice})"
    head = file.head_text[:_HEAD_LENGTH]
    for kind, advice, *patterns in _DOCUMENTS if file.starts_as_json else _TEXTS:
        if all(re.search(pattern, head, re.MULTILINE) for pattern in patterns):
            return f"this looks like {kind}: {advice}"
    if file.starts_as_json and '":' in head and not _has_native_field(file.head_text):
        return f"this JSON has no `tasks`, and is of no engine that TraceHub reads: {_NATIVE}"
    return None
