import gzip
import json
import subprocess
import sys
from random import Random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.docs.pages import prose
from tests.formats.inputs import Results, json_lines, native, read_content
from tests.real_data import real_data
from tracehub.formats import read_paths
from tracehub.formats.native import json_schema

RUNS = [native("one"), native("two"), native("three")]
LAYOUTS = {
    "lines": json_lines,
    "lines from Windows": lambda runs: "\ufeff" + json_lines(runs).replace("\n", "\r\n\r\n"),
    "array": json.dumps,
    "indented array": lambda runs: json.dumps(runs, indent=2),
    "indented objects": lambda runs: "\n".join(json.dumps(run, indent=2) for run in runs),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@given(names=st.lists(st.text('ab"\\{}[],é ', min_size=1, max_size=6), min_size=1, max_size=3))
def test_every_layout_gives_the_same_workflows_whatever_their_names_hold(layout, names):
    results = read_content(layout([native(name) for name in names]))
    assert results.run_ids == names
    assert not results.problems


def test_one_object_may_break_its_lines_anywhere():
    assert len(read_content('{"run_id": "r", "tasks": [\n{"id": "a"},\n{"id": "b"}\n]}').only.tasks) == 2


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("number", ["NaN", "Infinity", "-Infinity", "1e999", "-1"])
def test_a_bad_number_is_located_and_costs_only_its_workflow(layout, number):
    bad = native("bad", measured={"runtime_s": [1, 777]})
    results = read_content(layout([bad, *RUNS]).replace("777", number))
    assert results.run_ids == ["one", "two", "three"]
    fault = results.items[0]
    assert (fault.kind, fault.run_id, fault.task_id) == ("invalid", "bad", "b")
    assert fault.place.endswith("tasks[1].measured.runtime_s[1]")
    assert ("negative" if number == "-1" else "finite") in fault.cause


@pytest.mark.parametrize("line", ["oops", "{", '{"run_id": "cut", "tasks": [{"id', "[1, 2", "null", "\udcff"])
@pytest.mark.parametrize("position", [0, 1, 3])
def test_a_broken_line_costs_no_other(line, position):
    lines = json_lines(RUNS).splitlines()
    lines.insert(position, line)
    results = read_content("\n".join(lines).encode(errors="surrogateescape"))
    assert results.run_ids == ["one", "two", "three"]
    assert results.items[position].place.startswith(f"line {position + 1}")


def test_an_element_that_is_no_object_costs_no_other():
    results = read_content(json.dumps([RUNS[0], None, RUNS[1]]))
    assert results.run_ids == ["one", "two"]
    assert results.fault.place == "line 1, element [1]"


@pytest.mark.parametrize(
    ("run", "cause", "place"),
    [
        (native("r", parents=["b"]), "cycle", "tasks[1].parents"),
        (native("r", parents=["z"]), "unknown parent", "tasks[1].parents[0]"),
        (native("r", id="a"), "repeated id", "tasks[1].id"),
        (native("r", instances=1.5), "expected `int`", "tasks[1].instances"),
        (native("r") | {"status": "done"}, "succeeded, failed, running or planned", "status"),
        (native("r") | {"schema": "tracehub/2"}, "must be tracehub/1", "schema"),
        ({"run_id": "r"}, "missing required field `tasks`", ""),
    ],
)
def test_a_fault_has_a_cause_and_a_place(run, cause, place):
    fault = read_content(json.dumps(run)).fault
    assert cause in fault.cause
    assert (fault.place, fault.run_id) == (f"line 1, {place}".strip(", "), "r")


def test_a_whole_number_may_have_a_point():
    assert read_content(json.dumps(native("r", instances=2.0))).only.tasks[1].instances == 2


def test_a_cut_gzip_keeps_the_workflows_before_the_cut():
    random = Random(0)
    names = [random.randbytes(20).hex() for _ in range(400)]
    packed = gzip.compress(json_lines(map(native, names)).encode())
    results = read_content(packed[: len(packed) // 2])
    assert len(results.run_ids) > 150
    assert results.run_ids == names[: len(results.run_ids)]
    assert (results.faults[-1].kind, results.faults[-1].cause) == ("unreadable", "the file is cut short")


def test_an_array_that_is_cut_between_workflows_says_so():
    results = read_content(json.dumps(RUNS)[:-1])
    assert len(results.workflows) == 3
    assert "cut short" in results.fault.cause


def test_the_schema_requires_only_tasks_and_their_ids():
    parts = json_schema()["$defs"]
    assert (parts["Workflow"]["required"], parts["Task"]["required"]) == (["tasks"], ["id"])


def test_the_docs_name_every_field():
    page = prose("native-format.md")
    fields = {name for part in json_schema()["$defs"].values() for name in part["properties"]}
    assert {name for name in fields if f"`{name}`" not in page} == set()


def test_reading_native_json_loads_no_other_engine(tmp_path):
    (tmp_path / "runs").write_text(json_lines(RUNS))
    script = "import sys, tracehub.formats as f; assert len(list(f.read_paths(sys.argv[1:]))) == 3; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "runs"], text=True).split()
    assert not {"tracehub.formats.spark", "tracehub.formats.nextflow"} & set(loaded)


def test_published_native_traces_are_read_as_written():
    path = real_data("spark-metadata/history.jsonl.gz")
    written = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    for expected, workflow in zip(written, Results(read_paths([path])).workflows, strict=True):
        read = msgspec.to_builtins(workflow)
        assert all(read[key] == expected[key] for key in expected.keys() - {"tasks"})
