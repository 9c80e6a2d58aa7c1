import re
from itertools import combinations
from random import Random
from types import SimpleNamespace
from uuid import uuid4
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st

from frontend.charts.dag import Box, draw_dag
from frontend.charts.history import runtime_chart
from frontend.charts.outline import outline
from frontend.charts.scales import TimeScale
from frontend.labels import task_labels
from tracehub.workflow.dag import build_dag
from tracehub.workflow.estimate import Quantiles
from tracehub.workflow.types import Task, Workflow


def workflow_of(parents):
    return Workflow(tasks=[Task(str(task), list(map(str, its))) for task, its in enumerate(parents)])


def drawn(parents):
    svg = ElementTree.fromstring(draw_dag(workflow_of(parents), lambda task: Box(f"step {task}")).svg)
    boxes = {
        node.get("data-node"): [
            float(node.findall("rect")[-1].get(key)) for key in ("x", "y", "width", "height")
        ]
        for node in svg.findall("g")
    }
    return svg, boxes


def assert_laid_out_cleanly(svg, boxes):
    for x, y, width, height in boxes.values():
        assert 0 <= x <= int(svg.get("width")) - width
        assert 0 <= y <= int(svg.get("height")) - height
    for (x1, y1, width, height), (x2, y2, _, _) in combinations(boxes.values(), 2):
        assert abs(x1 - x2) >= width or abs(y1 - y2) >= height
    ends = [(boxes[edge.get("data-from")], boxes[edge.get("data-to")]) for edge in svg.findall("path")]
    assert any(all(parent[axis] < child[axis] for parent, child in ends) for axis in (0, 1))


dags = st.integers(1, 40).flatmap(
    lambda size: st.tuples(
        *(st.sets(st.integers(0, task - 1), max_size=3) if task else st.just(()) for task in range(size))
    )
)


@settings(max_examples=40)
@given(dags)
def test_boxes_never_overlap_and_edges_run_one_way(parents):
    assert_laid_out_cleanly(*drawn(parents))


def test_three_hundred_tasks_are_each_drawn_within_a_few_screens():
    random = Random(0)
    deep = [random.sample(range(max(0, task - 30), task), min(task, 2)) for task in range(300)]
    shallow = [[task - 100] if task >= 100 else [] for task in range(300)]

    for parents in (deep, shallow):
        svg, boxes = drawn(parents)
        assert len(boxes) == 300
        assert min(int(svg.get("width")), int(svg.get("height"))) < 1500
        assert_laid_out_cleanly(svg, boxes)


def test_a_wide_fan_is_folded_but_its_critical_task_is_not():
    fan = build_dag(workflow_of([[], *[[0]] * 5000]).tasks)

    assert sorted(map(len, outline(fan, [0, 77]).nodes)) == [1, 1, 4999]


def test_an_implied_edge_is_left_out_unless_it_is_critical():
    triangle = build_dag(workflow_of([[], [0], [0, 1]]).tasks)

    assert outline(triangle, []).edges == {(0, 1), (1, 2)}
    assert outline(triangle, [0, 2]).edges == {(0, 1), (1, 2), (0, 2)}


def test_labels_keep_as_much_of_a_name_as_tells_it_apart():
    names = ["RNA:QC:FASTQC", "RNA:TRIM:FASTQC", "RNA:ALIGN", "0123456789abcdef0123"]

    assert task_labels(Workflow(tasks=list(map(Task, names)))) == [
        "QC:FASTQC",
        "TRIM:FASTQC",
        "ALIGN",
        "012345",
    ]


def test_ticks_fall_on_round_times():
    assert TimeScale(0, 3600).ticks() == [(0, "0s"), (0.25, "15m"), (0.5, "30m"), (0.75, "45m"), (1, "1h")]


@given(st.lists(st.floats(0, 1e18), min_size=1, max_size=5))
def test_any_runtimes_fit_on_an_axis(seconds):
    scale = TimeScale.around(seconds)

    assert all(0 <= scale.share(each) <= 1 for each in seconds)
    assert len(scale.ticks()) <= 8
    assert not any(re.search("nan|inf", text) for _, text in scale.ticks())


def test_the_axis_of_a_history_spans_the_range_that_was_expected():
    run = SimpleNamespace(
        runtime_s=None, expected_runtime_s=Quantiles(2 * 3600, 4 * 3600, 8 * 3600), started_at=1e9
    )
    ended = SimpleNamespace(
        **vars(run) | {"runtime_s": 4 * 3600}, regressions=[], is_whole=True, trace_id=uuid4()
    )
    drawn = runtime_chart([run, ended])
    assert ">2h<" in drawn
    assert ">6h<" in drawn or ">8h<" in drawn
