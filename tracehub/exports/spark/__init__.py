"""`spark-defaults.conf` lines for an application's executors and shuffles."""

from collections.abc import Iterator
from textwrap import wrap

from tracehub.exports.settings import Answers, Caps, ExportError, comments
from tracehub.exports.spark.caps import within_caps
from tracehub.workflow.by_name import WorkflowEstimate
from tracehub.workflow.estimate import Estimate, ExecutorSetting
from tracehub.workflow.metadata_values import amount
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import MIB, format_bytes

FILENAME = "spark-defaults.conf"

_PROPERTIES = {
    "count": "spark.executor.instances",
    "cores": "spark.executor.cores",
    "memory": "spark.executor.memory",
    "memory_overhead": "spark.executor.memoryOverhead",
    "shuffle_partitions": "spark.sql.shuffle.partitions",
}
_HEADER = (
    "Settings recommended by TraceHub for one job. Add them to that job's properties file, or give each with "
    "spark-submit --conf. An option of spark-submit, or a value that the job's code sets, overrides the file."
)
_WIDTH = 76


def write(answers: Answers, caps: Caps) -> str:
    if not answers:
        raise ExportError("there is no workflow to write a config for")
    if len({plan.metadata.get("workflow") or plan.job_key for plan, _ in answers} - {None}) > 1:
        raise ExportError(
            "the logs are of several applications, and one's settings could starve another: give one job's logs"
        )
    plan, estimate = next((pair for pair in answers if pair[1].executors), answers[0])
    return (
        "\n".join(_lines(estimate.plan if isinstance(estimate, WorkflowEstimate) else plan, estimate, caps))
        + "\n"
    )


def _lines(plan: Workflow, estimate: Estimate, caps: Caps) -> Iterator[str]:
    settings = within_caps(plan, estimate, caps)
    yield from _comment(_HEADER)
    if size := amount(plan.metadata, "input_bytes"):
        yield from _comment(
            f"They are for a run that reads {format_bytes(size)}. For more, estimate again with its input_bytes."
        )
    if plan.status == "running":
        yield from _comment(
            "Warning: The application has not ended, so nothing is sized. Give its whole log."
        )
    if caps.runtime_s:
        yield from _comment("Warning: The cap on time was not used, as Spark has no time limit.")
    causes = tuple(
        f"{each.basis}." for each in (estimate.executors.settings if estimate.executors else {}).values()
    )
    for warning in estimate.warnings:
        if not warning.endswith(causes):
            yield from _comment(f"Warning: {warning}")
    for name, setting in settings.items():
        yield ""
        if setting.recommended is None:
            yield from _comment(f"{_PROPERTIES[name]} is left as set: {setting.basis}.")
            continue
        yield from _comment(_evidence(name, setting))
        yield f"{_PROPERTIES[name]} {_value(name, setting.recommended)}"
        manager = plan.executors and plan.executors.manager
        if name == "count" and manager not in ("yarn", "kubernetes"):
            cores = settings["cores"].recommended or settings["cores"].requested or 1
            yield from _comment("A standalone cluster counts cores, and not executors.")
            yield f"spark.cores.max {_value(name, setting.recommended * cores)}"


def _evidence(name: str, setting: ExecutorSetting) -> str:
    evidence = f"{setting.basis[0].upper()}{setting.basis[1:]}."
    if setting.requested in (None, setting.recommended):
        return evidence
    is_raised = name.startswith("memory") and (setting.recommended or 0) > (setting.requested or 0)
    advice = " Check that a node has this much, or give --max-memory." if is_raised else ""
    return f"{evidence} Before: {_value(name, setting.requested or 0)}.{advice}"


def _value(name: str, value: float) -> str:
    if not name.startswith("memory"):
        return str(round(value))
    mebibytes = round(value / MIB)
    return f"{mebibytes}m" if mebibytes % 1024 else f"{mebibytes // 1024}g"


def _comment(text: str) -> Iterator[str]:
    return comments("#", wrap(text, _WIDTH, break_on_hyphens=False, break_long_words=False))
