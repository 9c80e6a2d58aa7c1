"""Argo Workflows: a manifest as a plan or, with its status, a trace. Usage comes from a Prometheus export."""

import re
from collections.abc import Hashable, Iterator

from tracehub.formats.about import About, Lookalike
from tracehub.formats.argo.metrics import HOW
from tracehub.formats.files import File
from tracehub.formats.found import Found

ABOUT = About(
    "Argo",
    records="The output of `argo get NAME -o yaml`, and any Prometheus export of its pods",
    plan="an Argo manifest",
    lookalikes=[
        Lookalike("the table of `argo get`", "add -o yaml", r"^Name: ", r"^STEP +TEMPLATE +PODNAME"),
        Lookalike(
            "the table of `argo list`", "add -o json", r"\A(?:NAMESPACE +)?NAME +STATUS +AGE +DURATION"
        ),
        Lookalike("one scrape of containers' metrics", HOW, r"^container_(?:cpu|memory)_\w+\{"),
        Lookalike("an error from Prometheus", HOW, r'"errorType"\s*:', json=True),
    ],
    large_files=r"\.ya?ml(\.|$)",
)

_KEY = r"""(?:^[ -]*|[{,]\s*)["']?"""
_IS = r"""["']?\s*:\s*["']?"""
_starts_as_yaml = re.compile(r"""(?:[ \t]*(?:#.*|---.*|%YAML.*)?\n)*+[ -]*["']?\w+["']? *:""").match
_kinds = re.compile(rf"{_KEY}kind{_IS}(\w+)", re.MULTILINE).findall
_has_version = re.compile(rf"{_KEY}apiVersion{_IS}argoproj\.io\\?/", re.MULTILINE).search
_first_field = re.compile(rf"{_KEY}(apiVersion|kind|metadata){_IS}", re.MULTILINE).search
_has_spec = re.compile(rf"{_KEY}(?:entrypoint|workflowTemplateRef|templates){_IS}", re.MULTILINE).search
_is_a_run = re.compile(rf"{_KEY}(?:generateName|workflows\.argoproj\.io/phase){_IS}", re.MULTILINE).search
_is_samples = re.compile(r'"resultType"\s*:\s*"(?:matrix|vector)"|\A\s*\[\s*\{\s*"metric"\s*:').search


def claims(file: File) -> str | None:
    head = file.head
    if (
        (b'"resultType"' in head or b'"metric"' in head)
        and file.starts_as_json
        and _is_samples(file.head_text)
    ):
        return "metrics"
    if not (b"argoproj.io" in head or b"entrypoint" in head or b"emplate" in head):
        return None
    text = file.head_text.replace("\r", "\n")
    if not (file.starts_as_json or _starts_as_yaml(text)):
        return None
    kinds = set(_kinds(text))
    if _has_version(text) and kinds & {"WorkflowTemplate", "ClusterWorkflowTemplate"}:
        return "templates"
    # A workflow may create pods, and each of its pods names it as the owner.
    if (
        _has_version(text)
        and kinds & {"Workflow", "CronWorkflow"}
        and ("Pod" not in kinds or _has_spec(text))
    ):
        return "workflows"
    # The argo command leaves out the kind and the version, which otherwise come first.
    is_bare = (first := _first_field(text)) and first[1] == "metadata" and "spec" in text
    if is_bare and (_has_spec(text) or "workflows.argoproj.io/phase" in text):
        return "workflows" if _is_a_run(text) else "templates"
    return None


def group(file: File) -> Hashable:
    """Any file may hold another's templates or its pods' metrics."""
    return None


def read(files: list[File]) -> Iterator[Found]:
    # Every command asks each engine about its files, and few need a YAML parser.
    from tracehub.formats.argo.together import read_together

    return read_together(files)
