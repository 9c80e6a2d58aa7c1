"""Whatever a caller hands over, as a stream of checked workflows."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from tracehub.client.errors import ClientError
from tracehub.formats import native
from tracehub.formats.found import NOBODY, Owner, Placed
from tracehub.formats.nextflow.executions import UNFINISHED_ROW
from tracehub.formats.reading import read_placed
from tracehub.formats.sources import from_paths
from tracehub.workflow.checks import check, check_metadata
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.estimate import Refusal
from tracehub.workflow.metadata import with_typed
from tracehub.workflow.problems import Problem
from tracehub.workflow.request import EstimateRequest, with_changes
from tracehub.workflow.types import Metadata, Workflow

# A path, a native document as a dictionary, or a workflow.
Input = str | os.PathLike[str] | Mapping[str, Any] | Workflow
Inputs = Input | Iterable[Input]

_KEPT_PROBLEMS = 1_000


class Reading:
    """One pass over the inputs, with a refusal in the place of each invalid workflow.

    `metadata` is added to every workflow. With `resize_inputs`, which suits plans, it describes the next run, and the
    hub makes the instances and their inputs follow it. Where the files `may_grow`, a half-written last row is no loss.
    The counts and `problems` fill as the pass goes on.
    """

    def __init__(
        self,
        inputs: Inputs,
        *,
        metadata: Metadata | None = None,
        resize_inputs: bool = False,
        may_grow: bool = False,
        on_problem: Callable[[Problem], None] = lambda _: None,
    ) -> None:
        is_single = isinstance(inputs, str | os.PathLike | Mapping | Workflow)
        self._inputs = cast(Iterable[Any], [inputs] if is_single else inputs)
        self._metadata = metadata or {}
        self._resize_inputs, self._may_grow = resize_inputs, may_grow
        try:
            check_metadata(self._metadata)
        except InvalidWorkflow as error:
            raise ClientError(f"{error.place}: {error.cause}") from None
        self._on_problem = on_problem
        self._begun: Iterator[Workflow | Problem] | None = None
        self._owner = NOBODY  # of the workflow that was read last
        self.valid = 0
        self.rejected = 0
        self.problems: list[Problem] = []  # the first thousand
        self.lost_files: list[Problem] = []  # of files that were named, not found in a folder

    @classmethod
    def of(cls, inputs: "Inputs | Reading") -> "Reading":
        return inputs if isinstance(inputs, Reading) else cls(inputs)

    @property
    def paths(self) -> list[str]:
        """The absolute paths among the inputs, where they can be listed ahead of the pass."""
        listed = self._inputs if isinstance(self._inputs, list | tuple) else ()
        return [str(Path(path).absolute()) for path in listed if _is_path(path)]

    def peek(self) -> Workflow | None:
        """The first valid workflow, which the pass still gives."""
        items, seen = self._begun or self._items(), []
        for item in items:
            seen.append(item)
            if isinstance(item, Workflow) or len(seen) == _KEPT_PROBLEMS:
                break
        self._begun = chain(seen, items)
        return next((item for item in seen if isinstance(item, Workflow)), None)

    def __iter__(self) -> Iterator[Workflow | Refusal]:
        items, self._begun = self._begun or self._items(), None
        for item in items:
            if self._metadata and isinstance(item, Workflow):
                item = self._with_metadata(item)
            if isinstance(item, Workflow):
                self.valid += 1
                yield item
                continue
            self._on_problem(item)
            if len(self.problems) < _KEPT_PROBLEMS:
                self.problems.append(item)
            if item.kind == "invalid":
                self.rejected += 1
                yield Refusal(item.run_id, str(replace(item, run_id=None)))

    def workflows(self) -> Iterator[Workflow]:
        return (item for item in self if isinstance(item, Workflow))

    def owned_workflows(self) -> Iterator[tuple[Workflow, Owner]]:
        """For a pass over paths that has not been peeked at."""
        return ((item, self._owner) for item in self if isinstance(item, Workflow))

    def only_workflow(self) -> Workflow:
        items = list(islice(self, 2))
        if len(items) > 1:
            raise ClientError("this holds several workflows: ask with `estimates`")
        if not items:
            raise ClientError("; ".join(map(str, self.problems)) or "this holds no workflow")
        if isinstance(items[0], Refusal):
            raise ClientError(items[0].error)
        return items[0]

    def _items(self) -> Iterator[Workflow | Problem]:
        # Paths are read together, as several files may make up one run.
        for are_paths, inputs in groupby(self._inputs, _is_path):
            if are_paths:
                yield from self._read_files(inputs)
            else:
                yield from map(_checked, inputs)

    def _read_files(self, inputs: Iterable[str | os.PathLike[str]]) -> Iterator[Workflow | Problem]:
        paths = list(map(Path, inputs))
        named = {path.as_posix() for path in paths}
        for item in read_placed(from_paths(paths)):
            if isinstance(item, Placed):
                self._owner = item.owner
                yield item.workflow
                continue
            if self._may_grow and item.cause == UNFINISHED_ROW:
                item.kind = "note"
            if item.kind == "unreadable" and item.file in named:
                self.lost_files.append(item)
            yield item

    def _with_metadata(self, workflow: Workflow) -> Workflow | Problem:
        workflow = (with_changes if self._resize_inputs else with_typed)(workflow, self._metadata)
        try:
            check_metadata(workflow.metadata, stored=True)
        except InvalidWorkflow as error:
            return Problem("invalid", error.cause, error.place, run_id=workflow.run_id)
        return workflow


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _checked(item: Mapping[str, Any] | Workflow) -> Workflow | Problem:
    run_id = item.run_id if isinstance(item, Workflow) else item.get("run_id")
    try:
        workflow = item if isinstance(item, Workflow) else _decoded(item)
        for each in [workflow, *(workflow.past_runs if isinstance(workflow, EstimateRequest) else ())]:
            check(each)
    except InvalidWorkflow as error:
        return Problem("invalid", error.cause, error.place, run_id=run_id)
    return workflow


def _decoded(item: Mapping[str, Any]) -> Workflow:
    # Python's encoder keeps a NaN, to be refused; msgspec's would turn it into "unknown".
    document = json.dumps(item).encode()
    if item.keys() & {"past_runs", "original_metadata", "ignore_stored_run", "with_timeline"}:
        return native.decode_request(document, use_outcomes=False)
    return native.decode(document)
