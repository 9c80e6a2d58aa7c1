"""How many partitions a run's shuffles should have."""

from collections.abc import Iterator, Sequence
from math import ceil

from tracehub.estimates.methods.executors.runs import ExecutorRun
from tracehub.workflow import pressure
from tracehub.workflow.estimate import ExecutorSetting
from tracehub.workflow.executors import Executors
from tracehub.workflow.types import Task
from tracehub.workflow.units import MIB, format_bytes, format_duration

# As written to the shuffle: beyond the first a partition is split, to the second.
_TOO_LARGE, _TARGET = 256 * MIB, 128 * MIB
MERGED_BYTES = 8 * MIB  # the most that merging makes of one
_BRIEF_S = 0.5  # an instance that is mostly its own launch
_WAVES = 2
_MOST_SPLITTING, _MOST_PARTITIONS = 8, 100_000


def follows_the_setting(run: ExecutorRun, task: Task) -> bool:
    """Another count was set in the code, or is what adaptive execution merged the partitions into."""
    return bool(task.metrics and task.metrics.shuffle_read_bytes) and (
        task.instances == run.executors.shuffle_partitions
    )


def is_cured_by_partitions(run: ExecutorRun, task: Task) -> bool:
    """No count splits one key's rows."""
    return follows_the_setting(run, task) and not pressure.has_skewed_data(task)


def size_partitions(
    asked: Executors, runs: Sequence[ExecutorRun], cores: float, obstacle: str | None
) -> ExecutorSetting | None:
    """`cores` are those of all executors."""
    if not (now := asked.shuffle_partitions):
        return None
    shuffles = [
        (run, task, size)
        for run in runs
        for task in run.tasks
        if task.metrics and (size := task.metrics.shuffle_read_bytes)
    ]
    if not shuffles:
        return ExecutorSetting(now, None, "no stage read a shuffle" if runs else obstacle or "")
    wanted, cause = max(_raises([run for run in runs if run.is_same_plan]), default=(0, ""))
    if wanted > now:
        return ExecutorSetting(now, _in_waves(min(wanted, max(_MOST_PARTITIONS, now)), cores), cause)
    if obstacle:
        return ExecutorSetting(now, None, obstacle)
    largest = max(size * run.most_growth for run, _, size in shuffles)
    fact = f"the largest shuffle is {format_bytes(largest)}"
    following = [task for run, task, _ in shuffles if follows_the_setting(run, task)]
    if asked.adaptive:
        return ExecutorSetting(now, now, f"{fact}, and adaptive execution merges small partitions")
    if not following:
        return ExecutorSetting(now, None, "no stage ran with that many partitions")
    fewer = _in_waves(max(largest / MERGED_BYTES, _WAVES * cores), cores)
    seconds = max(map(pressure.usual_seconds, following))
    if 2 * fewer <= now and seconds < _BRIEF_S and not any(run.is_pressed for run in runs):
        return ExecutorSetting(now, fewer, f"{fact}, and its tasks took {format_duration(seconds)} each")
    return ExecutorSetting(now, now, f"{fact}, or {format_bytes(largest / now)} a partition")


def _raises(runs: Sequence[ExecutorRun]) -> Iterator[tuple[float, str]]:
    for run in runs:
        for task in run.tasks:
            if not (task.metrics and (size := (task.metrics.shuffle_read_bytes or 0) * run.growth)):
                continue
            count = run.executors.shuffle_partitions or 0
            is_merged = run.executors.adaptive and 1 < task.instances < count
            if (is_merged or task.instances == count) and size > _TOO_LARGE * count:
                yield (
                    size / _TARGET,
                    f"{task.id} shuffles {format_bytes(size)}, at {format_bytes(_TARGET)} a partition",
                )
            if pressure.spilled_bytes(task) and is_cured_by_partitions(run, task):
                held, spilled = task.metrics.largest_execution_memory, task.metrics.largest_spill
                parts = min(max(1 + spilled / held, 2), _MOST_SPLITTING) if held and spilled else 2
                spill = format_bytes(pressure.spilled_bytes(task))
                yield count * parts * run.growth, f"{task.id} spilled {spill} with {count:,} partitions"


def _in_waves(partitions: float, cores: float) -> int:
    wave = max(int(cores), 1)
    return ceil(partitions / wave) * wave
