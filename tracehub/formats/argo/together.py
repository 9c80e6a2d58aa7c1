"""Reading workflows with the templates and the metrics that were given beside them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tracehub.formats import documents
from tracehub.formats.argo.manifest import Manifest, Spec, resources_in
from tracehub.formats.argo.metrics import Metrics
from tracehub.formats.argo.outline import scope_of
from tracehub.formats.argo.run import read_manifest
from tracehub.formats.errors import PastLimit, UnreadableFile
from tracehub.formats.files import File
from tracehub.formats.found import Found, Placed
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.problems import Problem

_ONLY_METRICS = "a Prometheus export names no tasks: give it with the output of `argo get NAME -o yaml`"
_NO_WORKFLOW = "holds no Workflow, and no template with an entrypoint"


def read_together(files: list[File]) -> Iterator[Found]:
    usage, problems = Metrics(), list[Problem]()
    library: dict[str, Spec] = {}
    for file in files:
        if file.role == "metrics":
            with _noting(problems, file):
                usage.add(file)
        elif file.role == "templates":
            # What is wrong with it is reported below.
            with _noting([], file):
                library |= _library(list(resources_in(file)))
    yield from problems
    if usage and all(file.role == "metrics" for file in files):
        yield Problem("skipped", _ONLY_METRICS)
    notes: dict[str, str] = {}  # each once, with the first file that it concerns
    idle, has_workflow = [], False
    for file in files:
        if file.role != "metrics":
            is_idle = True
            for found in _read_file(file, library, usage, notes):
                is_idle = False
                yield found
            idle += [file] * is_idle
            has_workflow |= not is_idle
    # Beside a workflow, a file of templates alone has its use.
    for file in idle:
        if not (has_workflow and file.role == "templates"):
            yield Problem("skipped", _NO_WORKFLOW, file=file.name)
    yield from (Problem("note", note, file=name) for note, name in notes.items())


def _read_file(
    file: File, library: dict[str, Spec], usage: Metrics, notes: dict[str, str]
) -> Iterator[Found]:
    resources: list[dict] = []
    problems: list[Problem] = []
    with _noting(problems, file):
        resources = list(resources_in(file))
    library |= _library(resources)
    for number, resource in enumerate(resources, 1):
        place = f"workflow {number}" if len(resources) > 1 else ""
        with _noting(problems, file, place, is_one=True):
            manifest = documents.convert(resource, Manifest)
            if manifest.spec.entrypoint or not scope_of(manifest):
                workflow, its_notes = read_manifest(manifest, file, library, usage)
                notes |= {note: file.name for note in its_notes if note not in notes}
                yield Placed(workflow, place, file.name)
    yield from problems


def _library(resources: list[dict]) -> dict[str, Spec]:
    found = {}
    for resource in resources:
        if resource["kind"].endswith("Template"):
            with suppress(InvalidWorkflow):
                manifest = documents.convert(resource, Manifest)
                found[scope_of(manifest) or ""] = manifest.spec
    return found


@contextmanager
def _noting(problems: list[Problem], file: File, place: str = "", *, is_one: bool = False) -> Iterator[None]:
    """One bad file or workflow loses no other."""
    try:
        yield
    except PastLimit:
        raise
    except (InvalidWorkflow, UnreadableFile) as error:
        where = ", ".join(filter(None, (place, error.place)))
        problems.append(Problem("invalid" if is_one else "unreadable", error.cause, where, file.name))
