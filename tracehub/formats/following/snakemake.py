"""Following a Snakemake log, which counts each rule's jobs first, and then tells each start and end."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from tracehub.formats.attempts import build_task, elapsed
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.following.follower import Follower
from tracehub.formats.following.growing import GrowingFile, on_disk
from tracehub.formats.following.tally import Tally
from tracehub.formats.snakemake.benchmarks import read_benchmark
from tracehub.formats.snakemake.jobs import Job, producer_of, rule_parents
from tracehub.formats.snakemake.log import FILE_STAMP, LogParser
from tracehub.formats.snakemake.run import ENGINE, attempts_of
from tracehub.formats.snakemake.workdir import logged_run
from tracehub.workflow.types import Status, Task, Workflow

_BENCHMARKS_AT_ONCE = 200  # beyond those of each rule's first jobs


class SnakemakeFollower(Follower):
    def __init__(self, path: Path, plan: Workflow | None = None) -> None:
        """`plan` is a dry run or a drawn DAG, which has the edges and requests of the rules yet to begin."""
        self.path, self._file, self._parser = path, GrowingFile(path), LogParser()
        homes = [folder.parent for folder in path.absolute().parents if folder.name == ".snakemake"]
        self._workdir = homes[0] if homes else None
        self._planned = {task.id: task for task in plan.tasks} if plan else {}
        self._tallies: dict[str, Tally[Job]] = defaultdict(Tally)
        self._first_jobs: dict[str, Job] = {}
        self._running: dict[int, Job] = {}
        self._producers: dict[str, str] = {}
        self._edges: dict[tuple[str, str], None] = {}
        self._begun = self._highest_id = 0
        self._origin: float | None = None
        self._is_queued = False

    def read(self) -> bool:
        parser, has_grown = self._parser, False
        for lines in self._file.appended():
            has_grown = True
            for line in lines.decode(errors="replace").splitlines():
                parser.take(line)
            # A job's details are written in one piece, which ends in an empty line.
            if lines.endswith((b"\n\n", b"\n\r\n")):
                parser.end_block()
        for job in parser.log.jobs[self._begun :]:
            self._begin(job)
        for newer, job in zip(range(len(parser.ended), 0, -1), parser.ended, strict=True):
            self._end(job, is_recent=newer <= _BENCHMARKS_AT_ONCE)
        self._begun = len(parser.log.jobs)
        parser.ended.clear()
        return has_grown

    def summary(self) -> Workflow | None:
        log = self._parser.log
        if not (rules := list(dict.fromkeys([*log.counts, *self._first_jobs]))):
            return None
        planned = [(parent, task.id) for task in self._planned.values() for parent in task.parents]
        in_order = [*self._first_jobs, *(rule for rule in rules if rule not in self._first_jobs)]
        parents = rule_parents(
            in_order, [edge for edge in [*self._edges, *planned] if set(rules).issuperset(edge)]
        )
        # The log has the times of an unknown zone, so the clock is read from the file's last change.
        now = self._parser.now and self._parser.now + self._file.quiet_s
        running = defaultdict(list)
        for job in self._running.values():
            running[job.rule].append(job)
        stamp = FILE_STAMP.fullmatch(self.path.name)
        return Workflow(
            engine=ENGINE,
            run_id=log.run_id or (stamp[1] if stamp else None),
            status="running",
            started_at=self._origin,
            elapsed_s=elapsed(self._origin, now) or 0,
            observed_at=time.time(),
            metadata=self._parser.facts(is_queued=self._is_queued),
            resumed=self._highest_id >= sum(log.counts.values()) > 0 and not log.has_checkpoints,
            edges_known=all(rule in self._first_jobs or rule in self._planned for rule in rules),
            sampled_peaks=any(job.measurements for tally in self._tallies.values() for job in tally.sample),
            tasks=[self._task(rule, parents[rule], running[rule], now) for rule in rules],
        )

    def ending(self, *, has_nothing_left: bool | None) -> Status | None:
        """After an error the jobs under way may still finish, so only the closing line is the end."""
        log = self._parser.log
        if not log.closed and not log.up_to_date and not (log.gave_up and not self._running):
            return None
        return (
            "succeeded" if log.up_to_date and not log.jobs else logged_run(self.path.name, log, False).status
        )

    @property
    def records(self) -> list[Path]:
        return [self._workdir or self.path]

    def _task(self, rule: str, parents: list[str], running: Sequence[Job], now: float | None) -> Task:
        tally = self._tallies[rule]
        jobs = tally.sample or ([self._first_jobs[rule]] if rule in self._first_jobs else [])
        task = build_task(rule, list(attempts_of(jobs)), self._origin)
        progress = replace(tally.progress(self._origin), running=len(running))
        # A cluster's job may still be waiting in the queue.
        starts = [job.start for job in running if job.start and not job.queued]
        progress.running_for_s = elapsed(min(starts, default=None), now)
        count = max(self._parser.log.counts.get(rule, 1), progress.done + len(running), task.instances)
        planned = self._planned.get(rule)
        return replace(
            task,
            parents=parents,
            instances=count,
            tool=rule,
            requested=task.requested or (planned.requested if planned else None),
            input_bytes=task.input_bytes if count == task.instances else None,
            progress=progress,
        )

    def _begin(self, job: Job) -> None:
        self._origin = self._origin or job.start
        self._highest_id, self._is_queued = max(self._highest_id, job.id), self._is_queued or job.queued
        if job.outcome is None:
            self._running[job.id] = job
        if rule := job.rule:
            self._first_jobs.setdefault(rule, job)
            for file in job.inputs:
                if parent := producer_of(file, self._producers):
                    self._edges[parent, rule] = None
            self._producers.update(dict.fromkeys(job.outputs, rule))

    def _end(self, job: Job, *, is_recent: bool) -> None:
        if self._running.get(job.id) is job:
            del self._running[job.id]
        if not job.rule:
            return
        self._first_jobs.setdefault(job.rule, job)
        tally = self._tallies[job.rule]
        if self._workdir and job.benchmark and job.outcome == "succeeded" and (is_recent or tally.takes_more):
            with suppress(UnreadableFile):
                benchmark = read_benchmark(on_disk(self._workdir / job.benchmark))
                job.measurements, job.input_bytes = benchmark.measurements, benchmark.input_bytes
        tally.add(next(attempts_of([job])), job)
