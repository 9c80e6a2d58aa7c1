"""The DAG file, as DOT, Cytoscape HTML or Mermaid, reduced to the edges between processes."""

import re
from collections.abc import Collection, Iterator

from tracehub.workflow import limits
from tracehub.workflow.errors import InvalidWorkflow

MAX_NODES = 50_000
MAX_NESTING = 50
_MOST_PASSES = 20  # each follows one more circle within circles

# Nextflow numbers the nodes as the script creates them, so data flows from lower numbers to higher ones.
_NODE = r"[pv](\d{1,9})"
_NAME = r"([^\"'\[\]()\n]{1,500})"
_DOT_PROCESS = re.compile(rf'^[ \t]*{_NODE} \[label="{_NAME}"\]', re.MULTILINE)
_DOT_EDGE = re.compile(rf"^[ \t]*{_NODE} -> {_NODE}", re.MULTILINE)
_CYTOSCAPE_PROCESS = re.compile(rf"id: '{_NODE}', label: '{_NAME}' ?\}}, classes: 'PROCESS'")
_CYTOSCAPE_EDGE = re.compile(rf"source: '{_NODE}', target: '{_NODE}'")
_MERMAID_EDGE = re.compile(rf"^[ \t]*{_NODE} -->(?:\|[^|\n]*\|)? {_NODE}", re.MULTILINE)
# Before 23.10 a process was a box with its full name. Now it is a rounded box inside its workflows.
_MERMAID_PROCESS = re.compile(rf'p(\d{{1,9}})\[{_NAME}\]|v(\d{{1,9}})\(\["?{_NAME}"?\]\)')
_MERMAID_WORKFLOW = re.compile(r'subgraph (?:[^\[]*\[)?"?([^"\[\]]*)[\]"]*')
_FORM = re.compile(
    r"(?P<cytoscape><title>Nextflow Cytoscape)"
    r"|(?P<mermaid>^[ \t]*flowchart (?:TB|TD|LR)\s+(?:subgraph |[pv]\d+[\[(]))"
    r"|(?P<dot>^digraph [^\n{]{0,200}\{\s+(?:rankdir=\w+;\s+)?[pv]\d+ [\[-])",
    re.MULTILINE,
)
# With `dag.verbose`, Mermaid draws an operator just as it draws a process.
_is_operator = re.compile(
    "branch|buffer|collate|collect|collectFile|combine|concat|count(?:Fast[aq]|Json|Lines)?|cross|distinct|dump"
    "|filter|first|flatMap|flatten|groupTuple|ifEmpty|join|last|map|max|merge|min|mix|multiMap|randomSample"
    "|reduce|set|split(?:Csv|Fast[aq]|Json|Text)|subscribe|sum|take|tap|to(?:Integer|List|SortedList)"
    "|transpose|unique|until|view"
).fullmatch


def is_graph(head: str) -> bool:
    return any(word in head for word in ("Cytoscape", "flowchart", "digraph")) and bool(_FORM.search(head))


class ProcessGraph:
    """Sets of processes are bit masks, with one bit for each in the script's order."""

    def __init__(self, text: str) -> None:
        form = _FORM.search(text)
        if form and form["mermaid"]:
            nodes, edges = list(_mermaid_processes(text)), _MERMAID_EDGE.findall(text)
        elif form and form["cytoscape"]:
            nodes, edges = _CYTOSCAPE_PROCESS.findall(text), _CYTOSCAPE_EDGE.findall(text)
        else:
            nodes, edges = _DOT_PROCESS.findall(text), _DOT_EDGE.findall(text)
        names = dict(sorted((int(node), name) for node, name in nodes))
        self.processes = list(dict.fromkeys(names.values()))
        sources: dict[int, list[int]] = {}
        for source, target in edges:
            sources.setdefault(int(target), []).append(int(source))
        if (
            len(self.processes) > limits.MAX_TASKS
            or len(sources) > MAX_NODES
            or len(edges) > limits.MAX_EDGES
        ):
            raise InvalidWorkflow(
                f"the DAG file exceeds the limit of {limits.MAX_TASKS:,} processes, {MAX_NODES:,} nodes "
                f"or {limits.MAX_EDGES:,} edges"
            )
        self._feeders = self._contract(names, sources)

    def parents(self, kept: Collection[str]) -> dict[str, list[str]]:
        """The parents of each process in `kept`. A path through any other process becomes an edge."""
        upstream: list[int] = []
        parents: dict[str, list[str]] = {}
        edges = 0
        for position, (process, feeders) in enumerate(zip(self.processes, self._feeders, strict=True)):
            mask = 0
            for feeder in _members(feeders):
                mask |= upstream[feeder]
            upstream.append(1 << position if process in kept else mask)
            edges += max(feeders.bit_count(), mask.bit_count())
            if edges > limits.MAX_EDGES:
                raise InvalidWorkflow(f"the DAG file exceeds the limit of {limits.MAX_EDGES:,} edges")
            if process in kept:
                parents[process] = [self.processes[parent] for parent in _members(mask)]
        return parents

    def is_last(self, process: str) -> bool:
        """Whether it feeds no other process."""
        bit = 1 << self.processes.index(process) if process in self.processes else 0
        return not any(feeders & bit for feeders in self._feeders)

    def _contract(self, names: dict[int, str], sources: dict[int, list[int]]) -> list[int]:
        positions = {name: position for position, name in enumerate(self.processes)}
        bits = [1 << position for position in range(len(positions))]
        carried = {node: bits[positions[name]] for node, name in names.items()}

        def arriving(node: int) -> int:
            mask = 0
            for source in sources.get(node, ()):
                mask |= carried.get(source, 0)
            return mask

        # A node of merged operators has the number of one of them, so it can be fed by later nodes, in circles.
        channels = _sources_first({node: fed for node, fed in sources.items() if node not in names})
        for _ in range(_MOST_PASSES):
            before = dict(carried)
            for channel in channels:
                carried[channel] = arriving(channel)
            if carried == before:
                break
        feeders = [0] * len(positions)
        for node, name in names.items():
            # Mermaid merges neighbouring operators into one node, which makes paths that lead backwards.
            feeders[positions[name]] |= arriving(node) & (carried[node] - 1)
        return feeders


def _sources_first(sources: dict[int, list[int]]) -> list[int]:
    """In the order in which a depth-first search leaves them."""
    order, seen = [], set()
    stack = [(-1, iter(sorted(sources)))]
    while stack:
        node = next((each for each in stack[-1][1] if each in sources and each not in seen), None)
        if node is None:
            order.append(stack.pop()[0])
        else:
            seen.add(node)
            stack.append((node, iter(sources[node])))
    return order[:-1]


def _members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def _mermaid_processes(text: str) -> Iterator[tuple[str, str]]:
    verbose = "-->|" in text
    workflows: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if line.startswith("subgraph "):
            workflow = _MERMAID_WORKFLOW.fullmatch(line[: 2 * limits.MAX_NAME_LENGTH])
            workflows.append(workflow[1].strip() if workflow else "")
            if len(workflows) > MAX_NESTING:
                raise InvalidWorkflow(f"the DAG file nests workflows deeper than the limit of {MAX_NESTING}")
        elif line == "end":
            del workflows[-1:]
        elif process := _MERMAID_PROCESS.fullmatch(line):
            if process[1]:
                yield process[1], process[2]
            elif not (verbose and _is_operator(process[4])):
                yield (
                    process[3],
                    ":".join(filter(None, [*workflows, process[4]]))[: limits.MAX_NAME_LENGTH + 1],
                )
