"""From an estimate to the config file that an engine accepts."""

from collections.abc import Iterable

from msgspec import Struct

from tracehub.exports import nextflow, slurm, snakemake
from tracehub.exports.settings import Caps, ExportError, settings_for
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.types import Workflow

__all__ = ["ENGINES", "Caps", "Config", "ExportError", "choose_plans", "render", "render_all"]

_WRITERS = {"nextflow": nextflow, "snakemake": snakemake, "slurm": slurm}
_NO_CAPS = Caps()
ENGINES = tuple(_WRITERS)


class Config(Struct, frozen=True):
    filename: str
    text: str


def render(engine: str, plan: Workflow, estimate: Estimate, caps: Caps = _NO_CAPS) -> Config:
    """`plan` and `estimate` carry the real task names."""
    return render_all(engine, [(plan, estimate)], caps)


def render_all(engine: str, answers: Iterable[tuple[Workflow, Estimate]], caps: Caps = _NO_CAPS) -> Config:
    """One config for several plans. A name that they share is sized by the first that has evidence for it."""
    if engine not in _WRITERS:
        raise ExportError(f"there is no config for {engine!r}: choose one of {', '.join(ENGINES)}")
    writer = _WRITERS[engine]
    return Config(writer.FILENAME, "\n".join(writer.lines(settings_for(answers, caps))) + "\n")


def choose_plans(workflows: Iterable[Workflow]) -> list[Workflow]:
    """The runs to estimate for one config: the most complete and recent, then any that add a task name."""
    chosen = []
    covered: set[str] = set()
    for workflow in sorted(workflows, key=_preference, reverse=True):
        names = {task.id for task in workflow.tasks}
        if not names <= covered:
            chosen.append(workflow)
            covered |= names
    return chosen


def _preference(workflow: Workflow) -> tuple[bool, bool, int, float]:
    # A plan with input sizes describes the next run; a trace only stands in for it.
    sized = "input_bytes" in workflow.metadata or any(task.input_bytes for task in workflow.tasks)
    upcoming = sized and not workflow.has_outcome
    return upcoming, workflow.status == "succeeded", len(workflow.tasks), workflow.start_time or 0
