"""Reading the files that a command names, and `convert`."""

import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec

from tracehub.client.commands.display import print_json, with_progress
from tracehub.client.commands.messages import say
from tracehub.client.errors import ClientError
from tracehub.client.input_sizes import measure_input
from tracehub.client.reading import Reading
from tracehub.exports.wording import counted
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.metadata_values import parse_value
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Metadata, MetadataValue
from tracehub.workflow.units import format_bytes

_LABELS = {"invalid": "Rejected", "unreadable": "Unreadable", "skipped": "Skipped", "note": "Note"}
_SHOWN_ON_A_TERMINAL = 20  # of each kind


def read(
    paths: list[Path], meta: list[str] | None, *, what_if: Metadata | None = None, for_report: bool = False
) -> Reading:
    """With `what_if`, even an empty one, the files are plans and all metadata describes their next run.

    `for_report`, a note that differs from an earlier one only in its file and its counts is left out.
    """
    seen: Counter[str] = Counter()
    notes: Counter[str] = Counter()

    def tell(problem: Problem) -> None:
        if problem in reading.lost_files[-1:]:
            return  # `conclude` tells of it
        if for_report and problem.kind == "note":
            notes[words := "".join(filter(str.isalpha, problem.cause))] += 1
            if notes[words] > 1:
                if notes.total() == len(notes) + 1:
                    say(
                        "Note: each kind of note is given once. `tracehub convert` gives them for every file."
                    )
                return
        seen[problem.kind] += 1
        if seen[problem.kind] <= _SHOWN_ON_A_TERMINAL or not sys.stderr.isatty():
            say(f"{_LABELS[problem.kind]}: {problem}")
        elif seen[problem.kind] == _SHOWN_ON_A_TERMINAL + 1:
            say(f"{_LABELS[problem.kind]}: more follow. To see them all, add 2>problems.txt")

    metadata = described(meta, what_if or {})
    are_plans = what_if is not None
    reading = Reading(
        paths, metadata=metadata, resize_inputs=are_plans, may_grow=are_plans or for_report, on_problem=tell
    )
    return reading


def described(meta: list[str] | None, what_if: Metadata) -> Metadata:
    metadata = parse_metadata(meta or [])
    for key, value in what_if.items():
        if metadata.setdefault(key, value) != value:
            raise ClientError(f"{key} is given twice, by --meta and by an option: leave one out")
    return metadata


def measured(inputs: list[str] | None) -> Metadata:
    """What `--input` says of the next run."""
    if not inputs:
        return {}
    size = measure_input(inputs)
    samples, total = int(size["samples"]), float(size["input_bytes"])
    say(f"The input has {counted(samples, 'sample')}, of {format_bytes(total)} in all.")
    return size


def conclude(reading: Reading) -> None:
    """Once all the rest is done, fails if there was nothing to work on or a named file was lost."""
    if reading.lost_files:
        raise ClientError("; ".join(map(str, reading.lost_files)))
    if not reading.valid:
        raise ClientError("no valid workflow was found")


def convert(reading: Reading) -> None:
    for workflow in with_progress(reading.workflows(), "Converting"):
        print_json(workflow)
    conclude(reading)


def parse_metadata(pairs: list[str]) -> Metadata:
    metadata = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not key.strip() or not equals:
            raise ClientError(f"--meta takes KEY=VALUE, such as machine_count=4, not {pair!r}")
        metadata[key.strip()] = _value(key.strip(), text.strip())
    return metadata


def _value(key: str, text: str) -> MetadataValue:
    """Double quotes keep a text that would be a number, such as `"5"`."""
    with suppress(msgspec.DecodeError, UnicodeEncodeError):
        return msgspec.json.decode(text, type=str)
    try:
        return parse_value(key, text)
    except InvalidWorkflow as fault:
        raise ClientError(f"--meta {key} {fault.cause}, not {text!r}") from None
