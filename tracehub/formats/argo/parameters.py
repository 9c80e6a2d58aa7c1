"""Filling in `{{…}}` tags, as far as a manifest gives their values."""

import json
import re
from collections.abc import Mapping

from tracehub.formats.argo.manifest import Arguments, Scalar, WorkflowStep
from tracehub.formats.limits import MAX_SUBSTITUTED_BYTES
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.units import format_bytes

UNKNOWN = "__unknown__"  # valid as a value in YAML, unlike a tag
Values = Mapping[str, str]

_TAG = re.compile(r"\{\{([^{}]*)\}\}")
# The one expression that is evaluated, a choice by attempt, is the one that `--as argo` writes.
_CHOICE = re.compile(r"asInt\(retries\) == (\d{1,3}) \? (\d{1,18}) : ")
_is_choice = re.compile(rf"=(?:{_CHOICE.pattern})+\d{{1,18}}").fullmatch


class Parameters:
    """One workflow's. Values can hold tags in turn, so what they expand to is counted."""

    def __init__(self, *arguments: Arguments | None) -> None:
        self._room = MAX_SUBSTITUTED_BYTES
        self._global: dict[str, str] = {}
        for each in arguments:
            self._global |= self.named(each, {}, "workflow")

    def named(self, arguments: Arguments | None, local: Values, scope: str = "inputs") -> dict[str, str]:
        values = {}
        for each in (arguments.parameters if arguments else None) or ():
            value = each.default if each.value is None else each.value
            text = value if isinstance(value, str) else UNKNOWN if value is None else json.dumps(value)
            values[f"{scope}.parameters.{each.name}"] = self.fill(text, local)
        return values

    def fill(self, text: Scalar, local: Values, retries: int = 0) -> str:
        def value_of(tag: re.Match[str]) -> str:
            name = tag[1].strip()
            if _is_choice(name):
                return dict(_CHOICE.findall(name)).get(str(retries), name.rpartition(" ")[2])
            value = str(retries) if name == "retries" else local.get(name, self._global.get(name, UNKNOWN))
            self._spend(len(value))
            return value

        text = "" if text is None else str(text)
        self._spend(len(text) + 1)
        return _TAG.sub(value_of, text)

    def repeats(self, step: WorkflowStep, local: Values) -> int | None:
        """How often a step runs. `None` where only the run will tell."""
        if step.with_items:
            return len(step.with_items)
        try:
            if step.with_param:
                items = json.loads(self.fill(step.with_param, local))
                return len(items) if isinstance(items, list) else None
            if not (sequence := step.with_sequence):
                return 1
            if sequence.end is None:
                return max(int(self.fill(sequence.count or 0, local)), 0)
            return abs(int(self.fill(sequence.end, local)) - int(self.fill(sequence.start or 0, local))) + 1
        except InvalidWorkflow:
            raise
        except (ValueError, RecursionError):
            return None

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise InvalidWorkflow(
                f"parameters expand to more than the limit of {format_bytes(MAX_SUBSTITUTED_BYTES)}"
            )
