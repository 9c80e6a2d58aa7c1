"""One run's jobs as a workflow."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from tracehub.formats.attempts import (
    LAUNCHERS,
    Attempt,
    build_task,
    earliest,
    elapsed,
    last_end,
    measures_a_launcher,
)
from tracehub.formats.snakemake.jobs import Job, Measurement, rule_edges, rule_parents
from tracehub.workflow.progress import progress_of
from tracehub.workflow.types import Metadata, Requested, Status, Task, Workflow

ENGINE = "snakemake"


class Run(Struct, kw_only=True):
    file: str
    found: list[str]  # the kinds of record that it was read from
    jobs: list[Job]
    run_id: str | None = None
    status: Status = "succeeded"
    counts: dict[str, int] = {}
    resumed: bool = False
    facts: Metadata = {}
    timed: bool = True  # whether the jobs' times are those of a single run

    def add_source(self, kind: str) -> None:
        if kind not in self.found:
            self.found.append(kind)

    @property
    def has_log(self) -> bool:
        return "log" in self.found or "dry run" in self.found

    @property
    def lists_files(self) -> bool:
        return self.has_log or "metadata" in self.found


def build_workflow(run: Run) -> Workflow:
    by_rule: dict[str, list[Job]] = defaultdict(list)
    for job in run.jobs:
        if job.rule:
            by_rule[job.rule].append(job)
    # What a failed run never reached has no known place in the DAG.
    unseen = [] if run.status == "failed" else [rule for rule in run.counts if rule not in by_rule]
    parents = rule_parents([*by_rule, *unseen], rule_edges(run.jobs))
    origin = earliest(job.start for job in run.jobs) if run.timed and run.status != "planned" else None
    attempts = {rule: list(attempts_of(jobs)) for rule, jobs in by_rule.items()}
    tasks = [_task(rule, its_attempts, run, origin) for rule, its_attempts in attempts.items()]
    tasks += [Task(id=rule, instances=run.counts[rule]) for rule in unseen]
    for task in tasks:
        task.parents, task.tool = parents[task.id], task.id
    end = last_end(attempt for its_attempts in attempts.values() for attempt in its_attempts)
    placed = run.lists_files and all(job.has_known_files for job in run.jobs)
    # A quiet log leaves out the starts or the ends. The run lasted from its first job to its last.
    is_spanned = all(job.start is not None for job in run.jobs[:1]) and (
        run.status != "succeeded" or all(job.end is not None for job in run.jobs[-1:])
    )
    if run.found == ["efficiency report"]:
        for measured in filter(None, (task.measured for task in tasks)):
            measured.outcome = None
    return Workflow(
        engine=ENGINE,
        run_id=run.run_id,
        status=run.status,
        status_inferred=not run.has_log,
        started_at=origin,
        # The log counts whole seconds, so it can show a short run as none at all.
        runtime_s=None if run.status == "running" or not is_spanned else elapsed(origin, end) or None,
        metadata=run.facts,
        resumed=run.resumed and run.status != "planned",
        edges_known=placed and not unseen,
        sampled_peaks=any(job.measurements for job in run.jobs),
        tasks=tasks,
    )


def _task(rule: str, attempts: list[Attempt], run: Run, origin: float | None) -> Task:
    task = build_task(rule, attempts, origin)
    if not run.timed:
        task.runtime_s = None
    if run.status == "running":
        task.progress = progress_of(task)
    if run.status in ("planned", "running"):
        instances = max(task.instances, run.counts.get(rule, 0))
        if len({attempt.instance for attempt in attempts if attempt.outcome == "succeeded"}) < instances:
            # In a running workflow, a task that has outcomes counts as finished.
            sizes = task.input_bytes if instances == task.instances else None
            return Task(
                rule, [], instances, requested=task.requested, input_bytes=sizes, progress=task.progress
            )
    return task


def attempts_of(jobs: Sequence[Job]) -> Iterator[Attempt]:
    instances: dict[int, int] = {}
    for job in jobs:
        request = job.requested or Requested()
        attempt = Attempt(
            instance=instances.setdefault(job.id, len(instances)),
            requested=request,
            input_bytes=job.input_bytes,
            start=job.start,
            end=job.end,
            runtime_s=None if job.queued else elapsed(job.start, job.end) or None,
            memory_granted=request.memory,
            outcome=job.outcome,
        )
        if not job.measurements:
            yield attempt
        for measured in job.measurements:
            cores = _cores(measured, request.cpu_cores or 1)
            usage = (
                {}
                if _is_launcher(measured)
                else {"cpu_mean_cores": cores, "memory_peak": measured.memory_peak}
            )
            yield replace(attempt, runtime_s=measured.runtime_s, **usage)


def _is_launcher(measured: Measurement) -> bool:
    is_known = measured.cpu_time_s is not None or measured.load_cores is not None
    cores = (_cores(measured, math.inf) or 0) if is_known else None
    return measures_a_launcher(measured.runtime_s, cores, measured.memory_peak)


def _cores(measured: Measurement, threads: float) -> float | None:
    """The load misses short-lived processes. The CPU time of a `run:` block includes Snakemake's start."""
    cores = measured.load_cores or 0
    if measured.cpu_time_s and measured.runtime_s:
        by_time = measured.cpu_time_s / measured.runtime_s
        cores = by_time if by_time <= 1.25 * max(cores, threads) else cores
    # Zero only says that the job ended before the second sample.
    return round(cores, 4) or None


def describe(run: Run, workflow: Workflow) -> Iterator[str]:
    """What was found, what is missing, and how to have Snakemake record it."""
    kind = "plan" if run.status == "planned" else "run"
    yield (
        f"read a Snakemake {kind} from its {', '.join(run.found)} (rules: {len(workflow.tasks):,}, "
        f"jobs: {sum(task.instances for task in workflow.tasks):,})"
    )
    if not run.has_log:
        yield "without its log, a run cannot be told from earlier ones: give the folder with .snakemake/log"
    elif any(job.requested is None for job in run.jobs):
        yield "a rule's `message`, or --quiet, hides jobs' files and requests: remove it, or use --benchmark-extended"
    if not workflow.edges_known:
        yield "some edges are unknown: they follow from .snakemake/metadata, or a log without --quiet"
    if run.status == "planned":
        return
    if run.resumed:
        yield "some files were up to date, so the wall time is not the pipeline's: --forceall runs all of it"
    measured = [job for job in run.jobs if job.measurements]
    if len(measured) < sum(job.outcome == "succeeded" and bool(job.outputs) for job in run.jobs):
        yield (
            f"{'some' if measured else 'the'} jobs have no CPU or memory figures: give each rule a "
            "`benchmark:`, and upload the working directory before the next run overwrites those files"
        )
    if any(_is_launcher(each) for job in measured for each in job.measurements):
        yield LAUNCHERS
    if any(job.inputs and job.input_bytes is None for job in measured):
        yield "input sizes are unknown: run Snakemake with --benchmark-extended"
