"""`.snakemake/metadata`: a record for each output file, of the job that last wrote it."""

import base64
from collections.abc import Iterable

import msgspec

from tracehub.formats import documents
from tracehub.formats.files import File
from tracehub.formats.snakemake.jobs import Job, listed

FOLDER = ".snakemake/metadata/"


class Record(msgspec.Struct, gc=False):
    rule: str | None = None
    input: list[str] | None = None
    job_hash: int | None = None
    starttime: float | None = None
    endtime: float | None = None
    incomplete: bool | None = None


_DECODER = msgspec.json.Decoder(Record)


def read_record(file: File) -> tuple[str, Record]:
    """The output's path and its record. Raises `InvalidWorkflow`."""
    # The file's name is the path in base 64. A long one is cut into folders that start with `@`.
    encoded = file.name.rpartition(FOLDER)[2] if FOLDER in file.name else file.basename
    try:
        output = base64.urlsafe_b64decode(encoded.replace("@", "").replace("/", "")).decode(errors="replace")
    except ValueError:
        output = ""
    return output, documents.decode(file.read_bytes(), _DECODER)


def recorded_jobs(records: Iterable[tuple[str, Record]]) -> list[Job]:
    """The finished jobs, by start. A job that has several outputs has a record for each."""
    jobs: dict[tuple[object, ...], Job] = {}
    for output, record in records:
        if not record.rule or record.incomplete:
            continue
        inputs = listed(record.input or [])
        key = (record.rule, record.job_hash, *(inputs or ([] if record.job_hash else [output])))
        first = Job(
            id=len(jobs), rule=record.rule, inputs=inputs, start=record.starttime, outcome="succeeded"
        )
        job = jobs.setdefault(key, first)
        job.outputs += listed([output])
        job.end = max(filter(None, [job.end, record.endtime, job.start]), default=None)
    return sorted(jobs.values(), key=lambda job: job.start or 0)
