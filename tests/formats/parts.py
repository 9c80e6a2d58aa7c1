"""One made-up run of each engine, with every part of its files that can be sent without the rest."""

from itertools import combinations

from tests.formats import inputs
from tests.formats.engine_files import (
    START_MS,
    nextflow_dot,
    nextflow_report,
    nextflow_row,
    nextflow_trace,
    snakemake_benchmark,
    snakemake_job,
    snakemake_log,
    snakemake_record,
)

LOG = "w/.snakemake/log/2023-11-14T230000.000001.snakemake.log"


def cuts(name, text):
    lines = text.splitlines(keepends=True)
    return [{name: "".join(lines[:count])} for count in range(1, len(lines) + 1)]


def subsets(files):
    return [
        dict(chosen) for count in range(1, len(files) + 1) for chosen in combinations(files.items(), count)
    ]


def nextflow(ending="successfully"):
    """The first task ends late. The trace is in a zone two hours from the report's, and lacks the requests."""
    tasks = [
        (1, "INDEX (ref)", 0, 50),
        (2, "TRIM (a)", 1, 10),
        (3, "TRIM (b)", 2, 12),
        (4, "TRIM (b)", 15, 10),
    ]
    tasks += [(5, "ALIGN (a)", 51, 20), (6, "ALIGN (b)", 52, 30), (7, "SUMMARY", 83, 5)]
    rows = [
        nextflow_row(number, name, submit=START_MS + 1000 * start, duration=1000 * span, rchar=100)
        | ({"status": "FAILED", "exit": 137} if number == 3 else {})
        for number, name, start, span in sorted(tasks, key=lambda task: task[2] + task[3])
    ]
    trace = nextflow_trace([row | {"submit": row["submit"] + 7_200_000} for row in rows])
    files = {
        "trace.txt": trace,
        "report.html": nextflow_report([row | {"cpus": 2, "memory": 2**30} for row in rows], ending),
        "dag.dot": nextflow_dot("INDEX", "TRIM", "ALIGN", "SUMMARY"),
    }
    parts = cuts("trace.txt", trace)
    return files, [*parts, *(part | {"dag.dot": files["dag.dot"]} for part in parts), *subsets(files)]


def snakemake():
    jobs = [
        snakemake_job(1, "align", 0, 20, input="a.fq", output="a.bam", benchmark="a.tsv", threads=2),
        snakemake_job(2, "align", 20, 50, input="b.fq", output="b.bam", threads=2),
        snakemake_job(3, "merge", 50, 60, input="a.bam, b.bam", output="all.bam"),
        snakemake_job(0, "all", 60, 60, input="all.bam"),
    ]
    files = {
        LOG: snakemake_log({"align": 2, "merge": 1, "all": 1}, *jobs),
        "w/a.tsv": snakemake_benchmark(19.5, 900, 30),
        **snakemake_record("a.bam", "align", ["a.fq"], 0.25, 20.25),
        **snakemake_record("b.bam", "align", ["b.fq"], 20.5, 50.25),
        **snakemake_record("all.bam", "merge", ["a.bam", "b.bam"], 50.5, 60.25),
    }
    records = {name: text for name, text in files.items() if "/metadata/" in name}
    return files, [*cuts(LOG, files[LOG]), *subsets(records), records | {LOG: files[LOG]}]


def slurm():
    rows = ["JobID|JobName|State|Submit|Start|Elapsed|ReqMem|NTasks|MaxRSS"]
    for element, state in enumerate(["COMPLETED", "COMPLETED", "FAILED"]):
        times = f"2024-05-13T10:00:00|2024-05-13T10:0{3 - element}:00|00:1{element}:00"
        rows += [f"7_{element}|sim|{state}|{times}|4G||", f"7_{element}.batch|batch|{state}|{times}||1|2M"]
        rows += [f"7_{element}.0|step|{state.replace('FAILED', 'OUT_OF_MEMORY')}|{times}||1|3G"]
    text = "\n".join(rows) + "\n"
    return {"jobs.txt": text}, cuts("jobs.txt", text)


def spark(*, databricks=False):
    first, second = inputs.stage(0, tasks=2), inputs.stage(1)
    events = inputs.spark_application(
        [
            *inputs.spark_job(0, [first], inputs.stage_run(first)),
            *inputs.spark_job(1, [second], inputs.stage_run(second)),
        ]
    )
    if databricks:
        events = [{"Event": "DBCEventLoggingListenerMetadata"}, *events[:-1]]
        for place, event in enumerate(events):
            if "Job Result" in event:
                event["Completion Time"] = START_MS + 1000 * place
    text = inputs.json_lines(events)
    return {"eventlog": text}, cuts("eventlog", text)


def alibaba():
    text = "M1,2,j_1,1,Terminated,1000,1010,50,0.2\nR2_1,1,j_1,1,Terminated,1010,1040,200,0.3\n"
    return {"batch_task.csv": text}, cuts("batch_task.csv", text)


RUNS = {
    "nextflow": nextflow(),
    "nextflow that fails at its end": nextflow("unsuccessfully"),
    "snakemake": snakemake(),
    "slurm": slurm(),
    "spark": spark(),
    "databricks": spark(databricks=True),
    "alibaba": alibaba(),
}
