"""The output of `--dag`, `--rulegraph` or `--d3dag`, as a plan."""

import re
from collections import Counter

import msgspec

from tracehub.formats import documents
from tracehub.formats.files import File
from tracehub.formats.snakemake.jobs import rule_parents
from tracehub.formats.snakemake.run import ENGINE
from tracehub.workflow.types import Task, Workflow

_is_drawing = re.compile(r"^digraph snakemake_dag\b|^flowchart TB\s+id\d+\[", re.MULTILINE).search
_is_d3 = re.compile(r'\s*\{\s*"nodes":\s*\[\s*\{\s*"id":\s*\d+,\s*"value":\s*\{\s*"jobid"').match
# DOT or Mermaid. After the rule's name, a label goes on to the job's wildcards.
_NODE = re.compile(r'^[ \t]*(?:(\d+) ?\[label ?= ?"|id(\d+)\[)([^\s"\\\]]+)', re.MULTILINE)
_EDGE = re.compile(r"^[ \t]*(?:id)?(\d+) --?> (?:id)?(\d+)", re.MULTILINE)


class _Value(msgspec.Struct):
    rule: str


class _Node(msgspec.Struct):
    id: int
    value: _Value


class _Edge(msgspec.Struct):
    u: int
    v: int


class _D3(msgspec.Struct):
    nodes: list[_Node]
    edges: list[_Edge] = []


_DECODER = msgspec.json.Decoder(_D3)


def is_graph(file: File) -> bool:
    head = file.head_text
    return bool((("digraph" in head or "flowchart" in head) and _is_drawing(head)) or _is_d3(head))


def read_graph(file: File) -> Workflow:
    text = file.read_text()
    if _is_d3(text):
        d3 = documents.decode(text.encode(), _DECODER)
        rules = {str(node.id): node.value.rule for node in d3.nodes}
        links = [(str(edge.u), str(edge.v)) for edge in d3.edges]
    else:
        rules = {dot or mermaid: rule for dot, mermaid, rule in _NODE.findall(text)}
        links = _EDGE.findall(text)
    # Snakemake draws the target first.
    counts = Counter(reversed(rules.values()))
    edges = (
        (rules[source], rules[target]) for source, target in links if source in rules and target in rules
    )
    parents = rule_parents(list(counts), edges)
    tasks = [
        Task(id=rule, parents=parents[rule], instances=count, tool=rule) for rule, count in counts.items()
    ]
    return Workflow(engine=ENGINE, status="planned", edges_known=bool(links) or len(counts) < 2, tasks=tasks)
