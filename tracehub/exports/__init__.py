"""From an estimate to the config file that an engine accepts."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tracehub.exports import nextflow, slurm, snakemake
from tracehub.exports.by_tool import by_tool, tool_id
from tracehub.exports.choosing import choose_plans, without_namesakes
from tracehub.exports.settings import PERCENTAGES, Caps, ExportError, Sizing
from tracehub.workflow.by_name import WorkflowEstimate
from tracehub.workflow.estimate import Estimate, ResourceEstimate, TimeEstimate
from tracehub.workflow.types import Requested, Workflow

__all__ = [
    "ENGINES",
    "Caps",
    "Config",
    "ExportError",
    "as_configured",
    "choose_plans",
    "engines_for",
    "first_attempts",
    "misfit",
    "render",
    "render_all",
]

_WRITERS = {"nextflow": nextflow, "snakemake": snakemake, "slurm": slurm}
# Engines whose runs TraceHub reads, directly or as WfFormat.
_WITHOUT_CONFIG = ("airflow", "alibaba", "argo", "makeflow", "pegasus", "spark", "wfformat")
_NO_CAPS = Caps()
_Need = TypeVar("_Need", ResourceEstimate, TimeEstimate)
ENGINES = tuple(_WRITERS)


class Config(Struct, frozen=True):
    filename: str
    text: str


def engines_for(plan: Workflow) -> tuple[str, ...]:
    """The configs that fit `plan`: its own engine's, or all for an engine of the user's own, such as `custom`."""
    engine = plan.engine.lower()
    if plan.memory_unit != "bytes" or engine in _WITHOUT_CONFIG:
        return ()
    return (engine,) if engine in ENGINES else ENGINES


def misfit(engine: str, plan: Workflow) -> str:
    """Why `engine` is not among `engines_for(plan)`."""
    if plan.memory_unit != "bytes":
        return PERCENTAGES
    fitting = "".join(engines_for(plan))
    advice = f"ask for {fitting}" if fitting else "there is no config for that engine"
    return f"a {engine} config does not fit a run of {plan.engine}: {advice}"


def render(engine: str, plan: Workflow, estimate: Estimate, caps: Caps = _NO_CAPS) -> Config:
    """`plan` and `estimate` carry the real task names."""
    return render_all(engine, [(plan, estimate)], caps)


def render_all(engine: str, answers: Iterable[tuple[Workflow, Estimate]], caps: Caps = _NO_CAPS) -> Config:
    """One config for several plans. A name that they share is sized by the first that has evidence for it."""
    sizing, writer = _sizing(engine, answers, caps), _WRITERS[engine]
    return Config(writer.FILENAME, "\n".join(writer.lines(sizing)) + "\n")


def first_attempts(
    engine: str, answers: Iterable[tuple[Workflow, Estimate]], caps: Caps = _NO_CAPS
) -> dict[str, Requested]:
    """What `render_all`'s config asks for at first, by task. `None` is what it leaves to the pipeline."""
    answers = list(answers)
    attempts = {
        setting.name: Requested(
            *(
                amount.first * amount.unit.size if amount and not amount.kept else None
                for amount in (setting.cores, setting.memory, setting.time)
            )
        )
        for setting in _sizing(engine, answers, caps).settings
    }
    for plan, estimate in answers:
        if isinstance(estimate, WorkflowEstimate):
            attempts |= {
                task.id: attempts.get(tool_id(task, estimate, engine) or "", Requested())
                for task in plan.tasks
            }
    return attempts


def as_configured(plan: Workflow, estimate: Estimate, first_attempts: Mapping[str, Requested]) -> Estimate:
    """With the requests that a config writes, under its caps, in place of the recommended ones."""

    def written(need: _Need, amount: float | None, requested: float | None) -> _Need:
        return replace(need, recommended=amount or requested, kept=bool(requested and not amount))

    tasks = []
    for task, answer in zip(plan.tasks, estimate.tasks, strict=True):
        first, asked = first_attempts[task.id], task.requested or Requested()
        tasks.append(
            replace(
                answer,
                cpu=written(answer.cpu, first.cpu_cores, asked.cpu_cores),
                memory=written(answer.memory, first.memory, asked.memory),
                runtime_s=written(answer.runtime_s, first.runtime_s, asked.runtime_s),
            )
        )
    return replace(estimate, tasks=tasks)


def _sizing(engine: str, answers: Iterable[tuple[Workflow, Estimate]], caps: Caps) -> Sizing:
    if engine not in _WRITERS:
        raise ExportError(f"there is no config for {engine!r}: choose one of {', '.join(ENGINES)}")
    pairs = [
        by_tool(each, engine) if isinstance(each, WorkflowEstimate) else (plan, each)
        for plan, each in answers
    ]
    return _WRITERS[engine].size(without_namesakes(pairs), caps)
