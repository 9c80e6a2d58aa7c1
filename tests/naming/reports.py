"""A made-up run of a public pipeline."""

from tests.formats.engine_files import nextflow_report, nextflow_row
from tests.frontend.reading import dropped

RNASEQ = "https://github.com/nf-core/rnaseq"
NAMES = {"workflow": "nf-core/rnaseq", "pipeline_version": "3.14.0"}
TOOLS = ["FASTQC", "STAR_ALIGN"]


def rows(run=0, prefix="NFCORE_RNASEQ:RNASEQ"):
    """Three samples, each of which reads 2 GB."""
    names = [f"{prefix}:{tool} (sample{sample})" for tool in TOOLS for sample in range(3)]
    fields = {"cpus": 4, "memory": 32 * 2**30, "peak_rss": 2**30, "rchar": 2 * 10**9}
    return [
        nextflow_row(number, name, hash=f"{number:02x}/{run:06x}", **fields)
        for number, name in enumerate(names, 1)
    ]


def report(run=0, repository=RNASEQ, **options):
    return {"report.html": nextflow_report(rows(run), repository=repository, **options)}


def send(person, files, options=""):
    return person.outcome(person.api.post(f"/api/v1/uploads/?{options}", {"files": dropped(files)["files"]}))


def names_in(trace):
    """The derived metadata and the tools of a trace, or of a line that is sent."""
    metadata = {key: value for key, value in trace.get("metadata", {}).items() if key in NAMES}
    return metadata, sorted(task["tool"] for task in trace["tasks"] if task.get("tool"))


def seen_by(person, pk):
    return names_in(person.get(f"traces/{pk}/"))
