"""From an estimate to the config file that an engine accepts.

A writer is the module or subpackage here that bears the name of an engine in `tracehub.workflow.engines`.
It offers `FILENAME`, and one of:

- `size(answers, caps) -> Sizing` and `lines(sizing)`, for requests by task name that rise on retry;
- `write(answers, caps) -> str`, for any other file. It gets the answers as they are, and only its own engine's.
  If it sets tasks' requests, `first_attempts(answers, caps)` tells the pages and the report which.
  If only some plans will do, `obstacle(plan)` says why another does not.
"""

from collections.abc import Iterable, Mapping
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from tracehub.exports.by_tool import by_tool, tool_id
from tracehub.exports.choosing import choose_plans, without_namesakes
from tracehub.exports.settings import PERCENTAGES, Caps, ExportError, Sizing
from tracehub.workflow import engines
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
    "sizes_tasks",
]

_NO_CAPS = Caps()
_Need = TypeVar("_Need", ResourceEstimate, TimeEstimate)
ENGINES = tuple(name for name in engines.ENGINES if find_spec(f"{__name__}.{name}"))


class Config(Struct, frozen=True):
    filename: str
    text: str


def engines_for(plan: Workflow) -> tuple[str, ...]:
    """The configs that fit `plan`: its own engine's, or any by task for an engine of the user's own."""
    engine = plan.engine.lower()
    if plan.memory_unit != "bytes":
        return ()
    if engine in engines.ENGINES:
        return (engine,) if engine in ENGINES and not _obstacle(plan) else ()
    return tuple(filter(sizes_tasks, ENGINES))


def sizes_tasks(engine: str) -> bool:
    """Whether the engine's config gives each task its own requests."""
    return hasattr(_writer(engine), "size")


def misfit(engine: str, plan: Workflow) -> str:
    """Why `engine` is not among `engines_for(plan)`."""
    if plan.memory_unit != "bytes":
        return PERCENTAGES
    if obstacle := _obstacle(plan):
        return obstacle
    fitting = " or ".join(engines_for(plan))
    advice = f"ask for {fitting}" if fitting else "there is no config for that engine"
    article = "an" if engine.startswith(tuple("aeiou")) else "a"
    return f"{article} {engine} config does not fit a run of {plan.engine}: {advice}"


def render(engine: str, plan: Workflow, estimate: Estimate, caps: Caps = _NO_CAPS) -> Config:
    """`plan` and `estimate` carry the real task names."""
    return render_all(engine, [(plan, estimate)], caps)


def render_all(engine: str, answers: Iterable[tuple[Workflow, Estimate]], caps: Caps = _NO_CAPS) -> Config:
    """One config for several plans. A name that they share is sized by the first that has evidence for it."""
    writer = _writer(engine)
    if not sizes_tasks(engine):
        return Config(writer.FILENAME, writer.write(list(answers), caps))
    return Config(writer.FILENAME, "\n".join(writer.lines(_sizing(engine, answers, caps))) + "\n")


def first_attempts(
    engine: str, answers: Iterable[tuple[Workflow, Estimate]], caps: Caps = _NO_CAPS
) -> dict[str, Requested]:
    """What `render_all`'s config asks for at first, by task. `None` is what it leaves to the pipeline."""
    answers = list(answers)
    if not sizes_tasks(engine):
        untouched = {task.id: Requested() for plan, _ in answers for task in plan.tasks}
        writer = _writer(engine)
        return untouched | (writer.first_attempts(answers, caps) if hasattr(writer, "first_attempts") else {})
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


def _obstacle(plan: Workflow) -> str | None:
    """Why its own engine's config cannot be written for it."""
    engine = plan.engine.lower()
    writer = _writer(engine) if engine in ENGINES else None
    return writer.obstacle(plan) if writer and hasattr(writer, "obstacle") else None


def _writer(engine: str) -> ModuleType:
    if engine not in ENGINES:
        raise ExportError(f"there is no config for {engine!r}: choose one of {', '.join(ENGINES)}")
    return import_module(f"{__name__}.{engine}")


def _sizing(engine: str, answers: Iterable[tuple[Workflow, Estimate]], caps: Caps) -> Sizing:
    pairs = [
        by_tool(each, engine) if isinstance(each, WorkflowEstimate) else (plan, each)
        for plan, each in answers
    ]
    return _writer(engine).size(without_namesakes(pairs), caps)
