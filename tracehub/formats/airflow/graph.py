"""The graph that `airflow dags show` prints."""

import re

from tracehub.formats.airflow.run import TaskDefinition, parents_among
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.files import CUT_SHORT, File

_ID = r'"?([^"\s]+)"?'
_HEADER = re.compile(rf"^digraph {_ID} \{{\s+graph \[label=[^\n]* labelloc=t rankdir=\w\w\]", re.MULTILINE)
_EDGE = re.compile(rf"[ \t]*{_ID} -> {_ID}")
_NODE = re.compile(rf"[ \t]*{_ID} \[.*\bshape=(rectangle|circle)\b")


def is_graph(file: File) -> bool:
    return b"labelloc=t" in file.head and _HEADER.search(file.head_text) is not None


def read_graph(file: File) -> tuple[str, dict[str, TaskDefinition]]:
    """The DAG's id and its tasks. A circle only joins the edges of a task group."""
    children: dict[str, list[str]] = {}
    tasks, is_closed = set(), False
    for line in file.lines():
        if edge := _EDGE.match(line):
            children.setdefault(edge[1], []).append(edge[2])
        elif node := _NODE.match(line):
            children.setdefault(node[1], [])
            tasks |= {node[1]} if node[2] == "rectangle" else set()
        is_closed |= line.rstrip() == "}"
    if not is_closed:
        raise UnreadableFile(CUT_SHORT, file=file.name)
    parents = parents_among({name: TaskDefinition(each) for name, each in children.items()}, tasks)
    direct: dict[str, list[str]] = {name: [] for name in tasks}
    for name in tasks:
        for parent in parents[name]:
            direct[parent].append(name)
    header = _HEADER.search(file.head_text)
    assert header
    return header[1], {name: TaskDefinition(sorted(each)) for name, each in direct.items()}
