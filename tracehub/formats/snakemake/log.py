"""The log of one run or dry run: its jobs with their files, requests and times."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct

from tracehub.formats.snakemake.jobs import MAX_JOBS, Job, listed, requested, settings_used
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.types import Metadata, Outcome

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}m")
_TIME = re.compile(rf"\[\w\w\w ({'|'.join(_MONTHS)}) +(\d\d?) (\d\d):(\d\d):(\d\d) (\d{{4}})\]")
_ID = r"(\d{1,9})"
_RULE = re.compile(r"(local)?(rule|checkpoint) (.{1,500}):")
_MESSAGE = re.compile(rf"Job {_ID}: ")
_FINISHED = re.compile(rf"Finished job(?:id:)? {_ID}(?: \(Rule: ([^\s)]+)\))?")
_SUBMITTED = re.compile(
    rf"Submitted job {_ID} |Job {_ID} has been submitted(?: with SLURM jobid (\d[\d_]{{0,30}}))?"
)
_ERROR = re.compile(r"Error in (?:rule ([^\s:]+):|group )")
_COUNT = re.compile(r"([\w.-]{1,500}) +(\d{1,9})(?: +\d+){0,2}")
_OLD_COUNT = re.compile(r"(\d{1,9})\t([\w.-]{1,500})")
_PROGRESS = re.compile(r"(\d+) of (\d+) steps \(")
_REASON = re.compile(r"(Missing output files|Input files updated by another job): ([^;]*)")
_KILLED = ("died with <Signals.SIGKILL: 9>.", "returned non-zero exit status 137.")
_GAVE_UP = (
    *("Exiting because a job", "At least one job did not complete", "Terminating processes"),
    *("Cancelling snakemake", "Will exit after finishing"),
)
_runs_nothing = re.compile(
    r" (?:--touch|-[Ffpkr]{0,5}t[Ffpkr]{0,5}|(?:--executor[= ]|-e )(?:touch|dryrun)|--immediate-submit|--is)(?: |$)"
).search
_CORES = re.compile(r" (?:--cores[= ]|-[Ffnpkr]{0,6}c ?)([1-9]\d{0,8})(?: |$)")
_VERSION = re.compile(r"Snakemake version: (\d{1,3})\.")
# Lines by which a log that does not state its version shows it. The highest found is right, or near.
_VERSION_MARKS = {
    9: ("Finished jobid:", "Complete log(s)"),
    8: (
        *(f"Execute {digit}" for digit in range(1, 10)),
        "Provided remote nodes",
        "Assuming unrestricted shared",
        "host: ",
    ),
    7: ("Select jobs to execute", "Provided cluster nodes", "Provided cloud nodes"),
    6: ("Job counts:",),
}
FILE_STAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d{6}(?:\.\d{1,6})?)\.snakemake\.log")


class Log(Struct, kw_only=True):
    """Its times are those of the machine's clock, as if that showed UTC."""

    run_id: str | None = None
    jobs: list[Job] = []
    counts: dict[str, int] = {}  # the jobs of each rule, as planned at the start
    dry: bool = False
    executed: bool = False
    complete: bool | None = None  # by the last line of progress, which --quiet leaves out
    closed: bool = False
    gave_up: bool = False
    ran_nothing: bool = False  # its jobs only touched their files, or were only handed to a cluster
    up_to_date: bool = False
    has_checkpoints: bool = False
    facts: Metadata = {}  # what the run's metadata says of the engine and its settings


def parse_log(lines: Iterable[str]) -> Log:
    parser = LogParser()
    for line in lines:
        parser.take(line)
    parser.end_block()
    _infer_ends(parser.log)
    parser.log.facts = parser.facts(is_queued=any(job.queued for job in parser.log.jobs))
    return parser.log


def _infer_ends(log: Log) -> None:
    """`--quiet progress` hides the ends of jobs. Job 0 is the target, which starts once all else is done."""
    says_ends = log.complete is not None or any(job.outcome == "succeeded" for job in log.jobs)
    if (
        log.closed
        and log.executed
        and not (says_ends or log.gave_up)
        and any(job.id == 0 for job in log.jobs)
    ):
        for job in log.jobs:
            job.outcome = job.outcome or "succeeded"
            job.end = job.end or (None if job.outputs or job.requested is None else job.start)


class LogParser:
    def __init__(self) -> None:
        self.log = Log()
        self.now: float | None = None
        self._latest: dict[int, Job] = {}
        self._block: str | None = None  # what the lines being read belong to
        self._rule: str | None = None
        self._is_local = False
        self._has_cluster = False
        self._fields: dict[str, str] = {}
        self._failure: Outcome = "failed"
        self._total: int | None = None
        self.shown_version = 0
        self.ended: list[Job] = []  # in the order of their ends
        self.commanded_cores = 0

    def take(self, raw: str) -> None:
        raw = _COLOUR.sub("", raw) if "\x1b" in raw else raw
        line = raw.strip()
        if not line:
            return
        if time := _TIME.match(line):
            self.end_block()
            self.now = _seconds(time)
            line = line[time.end() :].strip()
        elif self._block == "error" and raw[0].isspace():
            self._take_error(line)
            return
        if rule := _RULE.fullmatch(line):
            self.end_block()
            self._block, self._rule, self._is_local = "job", rule[3], bool(rule[1])
            self.log.has_checkpoints |= rule[2] == "checkpoint"
        elif self._block == "job" and raw[0].isspace():
            name, _, value = line.partition(": ")
            self._fields.setdefault(name, value)
        elif not (self._block == "counts" and self._take_count(line)):
            self.end_block()
            self._take_event(line)

    def facts(self, *, is_queued: bool) -> Metadata:
        facts = dict(self.log.facts)
        if self.shown_version:
            facts.setdefault("snakemake_version", self.shown_version)
        if self.log.dry and self.commanded_cores:
            facts.setdefault("cluster_cores", self.commanded_cores)
        # On a cluster, these cores are only those of the machine that submits.
        if is_queued:
            facts.pop("cluster_cores", None)
        return facts

    def end_block(self) -> None:
        fields = self._fields
        if self._block == "job" and (number := re.fullmatch(_ID, fields.get("jobid", ""))):
            resources = dict(pair.partition("=")[::2] for pair in fields.get("resources", "").split(", "))
            job = self._start(int(number[1]))
            job.rule, job.benchmark = self._rule, fields.get("benchmark")
            job.inputs, job.outputs = (listed(filter(None, [fields.get(key)])) for key in ("input", "output"))
            job.wildcards = frozenset(filter(None, fields.get("wildcards", "").split(", ")))
            job.queued = self._has_cluster and not self._is_local
            job.requested = requested(fields.get("threads"), resources, is_local=self._ran_locally(job))
            self.log.facts |= settings_used(resources)
        elif self._block == "error":
            self._failure = "failed"
        self._block, self._fields, self._total = None, {}, None

    def _ran_locally(self, job: Job) -> bool:
        """A dry run does not say where its jobs will run."""
        return self.log.executed and not job.queued

    def _start(self, number: int) -> Job:
        if len(self.log.jobs) == MAX_JOBS:
            raise InvalidWorkflow(f"more than the limit of {MAX_JOBS:,} jobs in one Snakemake run")
        job = self._latest[number] = Job(id=number, start=self.now, queued=self._has_cluster)
        self.log.jobs.append(job)
        return job

    def _end(self, number: str, rule: str | None, outcome: Outcome) -> None:
        job = self._latest.get(int(number))
        # With `--quiet rules`, its end is all that the log says of a job.
        if job is None or (
            job.start is None and job.requested is None and job.outcome not in (None, "succeeded")
        ):
            job = self._start(int(number))
            job.start = None
        if job.outcome is None:
            job.rule, job.end, job.outcome = job.rule or rule, self.now, outcome
            self.ended.append(job)

    def _take_error(self, line: str) -> None:
        if line.startswith("message:") and "OUT_OF_MEMORY" in line:
            self._failure = "out_of_memory"
        elif line.startswith("message:") and "TIMEOUT" in line:
            self._failure = "timeout"
        elif number := re.fullmatch(rf"jobid: {_ID}", line):
            self._end(number[1], self._rule, self._failure)

    def _take_count(self, line: str) -> bool:
        if line.endswith("max threads"):
            self.shown_version = max(self.shown_version, 7)
        if count := _COUNT.fullmatch(line):
            # The sum is the last row, and a rule may be named `total` too.
            if self._total is not None:
                self.log.counts.setdefault("total", self._total)
            self._total = int(count[2]) if count[1] == "total" else None
            if self._total is None:
                self.log.counts.setdefault(count[1], int(count[2]))
        elif count := _OLD_COUNT.fullmatch(line):
            self.log.counts.setdefault(count[2], int(count[1]))
        return bool(count) or line.startswith(("job ", "count\t", "---"))

    def _take_event(self, line: str) -> None:
        log = self.log
        for version, marks in _VERSION_MARKS.items():
            if version > self.shown_version and line.startswith(marks):
                self.shown_version = version
        if found := _FINISHED.match(line):
            self._end(found[1], found[2], "succeeded")
            log.executed = True
        elif found := _PROGRESS.match(line):
            log.complete = found[1] == found[2]
        elif found := _MESSAGE.match(line):
            self._start(int(found[1]))
        elif line.startswith("Reason: ") and log.jobs and log.jobs[-1].requested is None:
            # A `message` takes the place of the job's details, which leaves these as its only files.
            for kind, files in _REASON.findall(line):
                (log.jobs[-1].outputs if kind.startswith("Missing") else log.jobs[-1].inputs).extend(
                    listed([files])
                )
        elif found := _SUBMITTED.match(line):
            if job := self._latest.get(int(found[1] or found[2])):
                job.queued, job.slurm_id = True, found[3]
        elif found := _ERROR.match(line):
            self._block, self._rule, log.executed = "error", found[1], True
        elif line.endswith(_KILLED):
            self._failure = "out_of_memory"
        elif line in ("Job stats:", "Job counts:"):
            self._block = "counts"
        elif found := re.fullmatch(r"Workflow ID: ([0-9a-f-]{36})", line):
            log.run_id = log.run_id or found[1]
        elif found := re.fullmatch(r"Provided cores: ([1-9]\d{0,8})(?: .*)?", line):
            log.executed = True
            log.facts.setdefault("cluster_cores", int(found[1]))
        elif found := _VERSION.match(line):
            log.facts.setdefault("snakemake_version", int(found[1]))
        elif line.startswith("Complete log"):
            stamp = FILE_STAMP.search(line)
            log.closed, log.run_id = True, log.run_id or (stamp[1] if stamp else None)
        else:
            log.dry |= line.startswith("This was a dry-run")
            self._has_cluster |= line.startswith(("Provided cluster", "Provided cloud", "Provided remote"))
            log.executed |= self._has_cluster or line.startswith(("Provided cores", "Select jobs"))
            # Before version 5 it shuts down with these words after a success too.
            log.gave_up |= line.startswith(_GAVE_UP) or (
                line.startswith("Shutting down") and not log.complete
            )
            log.ran_nothing |= line.startswith("Command: ") and bool(_runs_nothing(line))
            if line.startswith("Command: ") and (found := _CORES.search(line)):
                self.commanded_cores = int(found[1])
            log.up_to_date |= line.startswith("Nothing to be done")
            log.has_checkpoints |= line.startswith("DAG of jobs will be updated")


def _seconds(time: re.Match[str]) -> float | None:
    day, hour, minute, second, year = map(int, time.groups()[1:])
    try:
        return datetime(year, _MONTHS.index(time[1]) + 1, day, hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None
