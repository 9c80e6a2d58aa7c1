"""A workflow's DAG as boxes and arrows, running across or down the page, whichever shows it larger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from django.utils.safestring import SafeString

from frontend.charts.layers import Layers
from frontend.charts.outline import Outline, outline
from frontend.charts.svg import tag, tooltip
from tracehub.workflow.dag import build_dag
from tracehub.workflow.types import Workflow

_VIEW = (1180, 620)  # the frame on a desktop
_LARGE_ENOUGH = 0.8  # at this scale, across is as good as any
_MARGIN = 14
_HEIGHT = 42
_LETTER = 7.25  # the width of one, in the monospace font of charts.css
_LINE = 13
_FEW_NODES = 20
_MOST_LETTERS, _MOST_LETTERS_OF_MANY = 22, 14
_PADDING = 9
_GAP_IN_A_LAYER = 12
_GAP_BETWEEN_LAYERS = 36
_WAYPOINT = 9

Point = tuple[float, float]


@dataclass
class Box:
    label: str
    caption: str = ""
    tooltip: str = ""
    link: str = ""
    marks: Sequence[str] = ()  # CSS classes, each for a stripe at the box's foot


@dataclass
class Drawing:
    svg: SafeString
    note: str
    has_path: bool


def draw_dag(workflow: Workflow, box_of: Callable[[int], Box], path: Sequence[int] = ()) -> Drawing:
    """`box_of` describes the task at a position, and `path` is the chain of tasks to mark."""
    shape = outline(build_dag(workflow.tasks), path)
    boxes = [_box(tasks, box_of, shape.banded) for tasks in shape.nodes]
    # Narrow boxes with two lines fit more of a large DAG on the screen.
    most_letters = _MOST_LETTERS if len(boxes) <= _FEW_NODES else _MOST_LETTERS_OF_MANY
    lines = [_wrapped(box.label, most_letters) for box in boxes]
    letters = max(
        6, *(len(line) for label in lines for line in label), *(0.9 * len(box.caption) for box in boxes)
    )
    sheet = _Sheet(
        shape, round(letters * _LETTER) + 2 * _PADDING, _HEIGHT + _LINE * (max(map(len, lines)) - 1)
    )
    critical = set(path)
    edges = [
        sheet.edge(route, "edge critical" if edge in shape.path else "edge")
        for edge, route in sorted(sheet.layers.routes.items(), key=lambda item: item[0] in shape.path)
    ]
    nodes = [
        sheet.node(
            node, boxes[node], lines[node], critical=not critical.isdisjoint(tasks), folded=len(tasks) > 1
        )
        for node, tasks in sorted(enumerate(shape.nodes), key=lambda item: sheet.layers.depths[item[0]])
    ]
    width, height = sheet.size()
    svg = tag(
        "svg",
        "dag",
        *edges,
        *nodes,
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
        role="img",
        aria_label=f"The DAG of {len(workflow.tasks):,} tasks",
    )
    return Drawing(svg, _note(workflow, shape), bool(path))


def _box(tasks: Sequence[int], box_of: Callable[[int], Box], banded: bool) -> Box:
    first = box_of(tasks[0])
    if len(tasks) == 1:
        return first
    examples = ", ".join(box_of(task).label for task in tasks[:5]) + ", …" * (len(tasks) > 5)
    return Box(f"{len(tasks):,} tasks", "" if banded else "side by side", examples, first.link)


def _note(workflow: Workflow, shape: Outline) -> str:
    notes = [
        (not workflow.edges_known and len(workflow.tasks) > 1, "Its files did not record every dependency."),
        (shape.banded, "The DAG is too large to draw task by task, so tasks are grouped by depth."),
        (shape.has_implied_edges, "Dependencies that follow from others are not drawn."),
    ]
    return " ".join(text for applies, text in notes if applies)


class _Sheet:
    """Where each node and waypoint lies."""

    def __init__(self, shape: Outline, box_width: float, box_height: float) -> None:
        self.box_width, self.box_height = box_width, box_height
        self.layers = Layers(len(shape.nodes), shape.edges)
        self.across = self._fit(across=True) >= self._fit(across=False)
        length, thickness = self._extents(self.across)
        self.centres: dict[int, Point] = {}
        for point, place in self.layers.spread(thickness + _GAP_IN_A_LAYER, _WAYPOINT).items():
            along = _MARGIN + length / 2 + self.layers.depths[point] * (length + _GAP_BETWEEN_LAYERS)
            self.centres[point] = self._turned(along, _MARGIN + place)
        self._place_loose([node for node in range(len(shape.nodes)) if node not in self.centres])

    def size(self) -> tuple[int, int]:
        right = max((x for x, _ in self.centres.values()), default=0) + self.box_width / 2
        bottom = max((y for _, y in self.centres.values()), default=0) + self.box_height / 2
        return round(right + _MARGIN), round(bottom + _MARGIN)

    def node(self, node: int, box: Box, lines: Sequence[str], *, critical: bool, folded: bool) -> SafeString:
        x, y = self.centres[node]
        width, height = self.box_width, self.box_height
        left, top = x - width / 2, y - height / 2
        parts = [tooltip(box.tooltip or box.label)]
        for shift in (4, 0) if folded else (0,):
            parts.append(tag("rect", "box", x=left + shift, y=top + shift, width=width, height=height, rx=6))
        for position, mark in enumerate(box.marks):
            stripe = (width - 10) / len(box.marks)
            start = left + 6 + position * stripe
            parts.append(tag("rect", mark, x=start, y=top + height - 7, width=stripe - 2, height=4, rx=2))
        texts = [*(("label", line) for line in lines), *([("caption", box.caption)] if box.caption else [])]
        baseline = y + (1.5 if box.marks else 4) - (len(texts) - 1) * _LINE / 2
        parts += [
            tag("text", css, text, x=x, y=baseline + row * _LINE) for row, (css, text) in enumerate(texts)
        ]
        # The table of tasks is the way in by keyboard, where hundreds of stops here would be a trap.
        link = {"href": box.link, "tabindex": -1} if box.link else {}
        return tag(
            "a" if link else "g", "node critical" if critical else "node", *parts, data_node=node, **link
        )

    def edge(self, route: Sequence[int], css: str) -> SafeString:
        half = self._extents(self.across)[0] / 2
        points = [self._turned(*self.centres[point]) for point in route]
        steps = [f"M{self._at(points[0][0] + half, points[0][1])}"]
        for (start, side), (end, next_side) in pairwise(points):
            middle = (start + end) / 2
            curve = (self._at(middle, side), self._at(middle, next_side), self._at(end - half - 6, next_side))
            steps.append(f"L{self._at(start + half, side)}C{' '.join(curve)}")
        tip, side = points[-1][0] - half - 1, points[-1][1]
        head = f"M{self._at(tip - 5, side - 3.5)}L{self._at(tip, side)}L{self._at(tip - 5, side + 3.5)}"
        line = f"{''.join(steps)}L{self._at(tip, side)}{head}"
        return tag("path", css, d=line, data_from=route[0], data_to=route[-1])

    def _extents(self, across: bool) -> Point:
        """A box's, along the flow and within its layer."""
        return (self.box_width, self.box_height) if across else (self.box_height, self.box_width)

    def _fit(self, *, across: bool) -> float:
        length, thickness = self._extents(across)
        along = len(self.layers.layers) * (length + _GAP_BETWEEN_LAYERS)
        breadth = self.layers.breadth(thickness + _GAP_IN_A_LAYER, _WAYPOINT) or 1
        width, height = (along, breadth) if across else (breadth, along)
        return min(_VIEW[0] / width, _VIEW[1] / height, _LARGE_ENOUGH)

    def _turned(self, along: float, aside: float) -> Point:
        return (along, aside) if self.across else (aside, along)

    def _at(self, along: float, aside: float) -> str:
        x, y = self._turned(along, aside)
        return f"{x:.0f},{y:.0f}"

    def _place_loose(self, nodes: Sequence[int]) -> None:
        """Tasks with no edges go in a grid, below the rest."""
        width, top = self.size() if self.centres else (0, _MARGIN)
        step = self.box_width + _GAP_IN_A_LAYER
        columns = max(1, int((max(width, _VIEW[0]) - 2 * _MARGIN) // step))
        for position, node in enumerate(nodes):
            row, column = divmod(position, columns)
            x = _MARGIN + self.box_width / 2 + column * step
            self.centres[node] = (x, top + self.box_height / 2 + row * (self.box_height + _GAP_IN_A_LAYER))


def _wrapped(text: str, letters: int) -> list[str]:
    """One line or two. Names that begin alike often differ at the end, so what does not fit is the middle."""
    if len(text) <= letters:
        return [text]
    if len(text) > 2 * letters:
        return [f"{text[: letters - 1]}…", text[-letters:]]
    breaks = [at for at in range(len(text) - letters, letters + 1) if text[at - 1] in "_:-. "]
    at = breaks[-1] if breaks else (len(text) + 1) // 2
    return [text[:at], text[at:]]
