"""Small, made-up files in the forms that Nextflow and Snakemake write, and ways to read them."""

import base64
import io
import json
from functools import partial

from tracehub.formats import read, read_paths
from tracehub.formats.sources import Source
from tracehub.workflow.types import Workflow

START_MS = 1_700_000_000_000  # 2023-11-14 22:13:20 UTC


class Read:
    def __init__(self, found):
        found = list(found)
        self.workflows = [each for each in found if isinstance(each, Workflow)]
        self.problems = [each for each in found if not isinstance(each, Workflow)]

    @property
    def workflow(self):
        assert len(self.workflows) == 1, self.problems
        return self.workflows[0]

    @property
    def tasks(self):
        return {task.id: task for task in self.workflow.tasks}

    @property
    def parents(self):
        return {task.id: task.parents for task in self.workflow.tasks}

    def said(self, *kinds):
        return "\n".join(str(problem) for problem in self.problems if problem.kind in kinds)


def read_files(files, in_folder=True):
    return Read(
        read(Source(name, partial(io.BytesIO, text.encode()), in_folder) for name, text in files.items())
    )


def read_folder(*paths):
    return Read(read_paths(paths))


def nextflow_row(number, name, **fields):
    """Raw values. By default, a task is submitted 10 s after the one before, waits 1 s and runs 4 s."""
    return {
        "task_id": number,
        "hash": f"{number:02x}/abc{number:03x}",
        "name": name,
        "status": "COMPLETED",
        "exit": 0,
        "submit": START_MS + 10_000 * (number - 1),
        "duration": 5000,
        "realtime": 4000,
        "%cpu": 150.5,
        "peak_rss": 2**20,
    } | fields


def nextflow_trace(rows, separator="\t"):
    columns = list({column: None for row in rows for column in row})
    lines = [columns, *([str(row.get(column, "-")) for column in columns] for row in rows)]
    return "".join(separator.join(line) + "\n" for line in lines)


def nextflow_report(rows, ending="successfully", libraries="", repository="", revision="3.14.0"):
    records = rows and [{field: str(value) for field, value in row.items()} for row in rows]
    literal = json.dumps(records, separators=(",", ":")).replace("'", "\\'").replace("/", "\\/")
    origin = repository and (
        f'<dt class="col-sm-3">Workflow repository</dt>\n<dd class="col-sm-9"><code>{repository}</code>, '
        f"revision <code>{revision}</code> (commit hash <code>{'ab' * 20}</code>)</dd>"
    )
    return (
        "<html><head><title>[tiny_euler] Nextflow Workflow Report</title>\n"
        f"<script>{libraries}</script></head><h4>Workflow execution completed {ending}!</h4>{origin}\n"
        f'<script>\n  window.data = {{ "trace":{literal}, "summary":[] }};\n</script></html>'
    )


def nextflow_dot(*chain):
    """Processes in a row, with an operator between each two."""
    lines = [f'v{2 * place} [label="{name}"];' for place, name in enumerate(chain)]
    lines += [f'v{node} [shape=circle,label="",xlabel="map"];' for node in range(1, 2 * len(chain) - 1, 2)]
    lines += [f"v{node} -> v{node + 1};" for node in range(2 * len(chain) - 2)]
    return 'digraph "dag" {\n' + "\n".join(lines) + "\n}\n"


def snakemake_time(second):
    return f"[Tue Nov 14 23:{second // 60:02}:{second % 60:02} 2023]\n"


def snakemake_job(number, rule, start, end=None, **fields):
    details = "".join(f"    {name}: {value}\n" for name, value in (fields | {"jobid": number}).items())
    started = f"{snakemake_time(start)}localrule {rule}:\n{details}\n"
    return started if end is None else f"{started}{snakemake_time(end)}Finished job {number}.\n"


def snakemake_log(counts, *jobs, ending="Complete log: somewhere\n", opening="Provided cores: 8\n"):
    table = "".join(
        f"{rule}    {count}\n" for rule, count in (counts | {"total": sum(counts.values())}).items()
    )
    return f"Building DAG of jobs...\n{opening}Job stats:\njob    count\n---  ---\n{table}\n{''.join(jobs)}{ending}"


def snakemake_record(output, rule, inputs, start, end, **fields):
    """The file's name and content. The log's 23:00 is 22:00 UTC."""
    hour = 1_699_999_200
    record = {"rule": rule, "input": inputs, "starttime": hour + start, "endtime": hour + end} | fields
    return {f"w/.snakemake/metadata/{base64.urlsafe_b64encode(output.encode()).decode()}": json.dumps(record)}


def snakemake_benchmark(seconds, max_rss, cpu_time, **extended):
    row = {"s": seconds, "h:m:s": "0:00:00", "max_rss": max_rss, "mean_load": 100 * cpu_time / seconds}
    row |= {"cpu_time": cpu_time} | extended
    return "\t".join(row) + "\n" + "\t".join(map(str, row.values())) + "\n"
