"""The estimate of a run that holds executors, as tables."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from frontend.charts.outline import MOST_NODES
from tracehub.exports import Caps
from tracehub.exports import executors as words
from tracehub.exports.spark.caps import within_caps
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.types import Workflow


def executor_tables(plan: Workflow, estimate: Estimate, labels: Sequence[str], caps: Caps) -> dict[str, Any]:
    """The settings are those that the config writes under `caps`."""
    answer, tasks = estimate.executors, estimate.tasks
    longest = sorted(range(len(tasks)), key=lambda at: tasks[at].runtime_s.p50 or 0, reverse=True)
    shown = sorted(longest[:MOST_NODES])
    return {
        "headers": {
            "settings": words.SETTING_HEADERS,
            "choices": words.CHOICE_HEADERS,
            "stages": words.STAGE_HEADERS,
        },
        "settings": list(words.setting_rows(replace(answer, **within_caps(plan, estimate, caps))))
        if answer
        else [],
        "choices": list(words.choice_rows(answer)) if answer else [],
        "stages": [(at, words.stage_row(plan.tasks[at], tasks[at], labels[at])) for at in shown],
        "left_out": len(tasks) - len(shown),
    }
