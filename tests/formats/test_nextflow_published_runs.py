"""The reader against a plain second reading of other people's files."""

import csv
import gzip
import re
from collections import Counter

import pytest

from tests.formats.engine_files import read_folder
from tests.real_data import real_data

UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "B": 1, "KB": 2**10, "MB": 2**20, "GB": 2**30}


def plain_rows(path):
    lines = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
    # One tag holds its file's separator.
    lines = re.sub(r";(?=min-(freq|samples):)", "+", lines).splitlines()
    return list(csv.DictReader(lines, delimiter=max("\t,;", key=lines[0].count)))


def plain_amount(text, raw_unit):
    parts = re.findall(r"([\d.]+) ?([a-zA-Z]*)", text)
    return sum(float(number) * UNITS[unit or raw_unit] for number, unit in parts)


def total(task, column):
    return sum(filter(None, getattr(task.measured, column) or []))


@pytest.mark.parametrize("folder", ["nextflow", "sizing"])
def test_counts_and_totals_agree_with_each_trace(folder):
    paths = sorted(real_data(folder).rglob("*trace*"))
    assert paths
    for path in paths:
        rows, read = plain_rows(path), read_folder(path)
        assert not read.said("unreadable", "invalid")
        if not rows:
            assert "no rows" in read.said("skipped")
            continue
        expected = {}
        for row in rows:
            expected.setdefault(row["name"].split(" ")[0], []).append(row)
        assert read.tasks.keys() == expected.keys()
        for name, task in read.tasks.items():
            its_rows = expected[name]
            assert task.measured.attempts == len(its_rows)
            assert task.measured.outcome.count("succeeded") == sum(
                row["status"] != "FAILED" for row in its_rows
            )
            for column, field, unit in (("runtime_s", "realtime", "ms"), ("memory_peak", "peak_rss", "B")):
                assert total(task, column) == pytest.approx(
                    sum(plain_amount(r[field], unit) for r in its_rows)
                )
            cores = sum(plain_amount(row["%cpu"], "s") for row in its_rows) / 100
            assert total(task, "cpu_mean_cores") == pytest.approx(cores)


@pytest.mark.parametrize(
    ("folder", "node", "edge"),
    [
        ("chipseq-dot", r'^(p\d+) \[label="(.+)"\]', r"(p\d+) -> (p\d+)"),
        ("ampliseq-semicolons", r"'(p\d+)', label: '(.+)'}, classes: 'PROCESS'", r"(p\d+)', target: '(p\d+)"),
        ("rnaseq-2023", r"'(p\d+)', label: '(.+)'}, classes: 'PROCESS'", r"(p\d+)', target: '(p\d+)"),
    ],
)
def test_edges_agree_with_a_walk_through_the_dag_file(folder, node, edge):
    folder = real_data(f"nextflow/{folder}")
    read, text = read_folder(folder), next(folder.glob("*dag*")).read_text()
    ran = {id: name for id, name in re.findall(node, text, re.MULTILINE) if name in read.tasks}
    edges = re.findall(edge, text)

    def parents(target):
        sources = (source for source, its_target in edges if its_target == target)
        return {name for source in sources for name in ([ran[source]] if source in ran else parents(source))}

    assert {name: parents(id) for id, name in ran.items()} == {k: set(v) for k, v in read.parents.items()}


@pytest.mark.parametrize("folder", ["nextflow/rnaseq-2024", "sizing/mag/1", "sizing/rangeland/1"])
def test_mermaid_edges_agree_with_a_walk_that_never_leads_backwards(folder):
    text = (path := next(real_data(folder).glob("*dag*"))).read_text()
    names, scopes = {}, []
    for word, _, rest in (line.strip().partition(" ") for line in text.splitlines()):
        scopes = [*scopes, rest] if word == "subgraph" else scopes[:-1] if word == "end" else scopes
        if process := re.fullmatch(r"v(\d+)\(\[(\w+)\]\)", word):
            names[int(process[1])] = ":".join([*scopes, process[2]])
    edges = [tuple(map(int, edge)) for edge in re.findall(r"v(\d+) --> v(\d+)", text)]

    def feeders(target):
        sources = (source for source, its_target in edges if its_target == target)
        return {node for source in sources for node in ([source] if source in names else feeders(source))}

    expected = {name: {names[node] for node in feeders(id) if node < id} for id, name in names.items()}
    assert expected == {name: set(parents) for name, parents in read_folder(path).parents.items()}


def test_a_run_that_ignored_its_failures_has_a_runtime():
    assert read_folder(real_data("nextflow/chipseq-dot")).workflow.full_runtime_s == pytest.approx(1993.72)


def test_each_dag_file_names_every_process_of_its_run():
    for folder in [*real_data("sizing").glob("*/1"), real_data("nextflow/rnaseq-2024")]:
        run, plan = read_folder(folder), read_folder(*folder.glob("*dag*"))
        assert run.workflow.edges_known
        assert run.tasks.keys() <= plan.tasks.keys()


def test_each_report_is_the_same_run_as_its_trace():
    for report in real_data("nextflow").rglob("execution_report*"):
        trace = report.with_name(report.name.replace("report", "trace")).with_suffix(".txt")
        ours, theirs = read_folder(report), read_folder(trace)
        assert (ours.workflow.run_id, ours.workflow.status) == (
            theirs.workflow.run_id,
            theirs.workflow.status,
        )
        assert (ours.workflow.full_runtime_s or 0) == pytest.approx(
            theirs.workflow.full_runtime_s or 0, abs=1
        )
        for name, task in ours.tasks.items():
            assert task.measured.execution_id == theirs.tasks[name].measured.execution_id
            assert total(task, "memory_peak") == pytest.approx(
                total(theirs.tasks[name], "memory_peak"), rel=0.05
            )


def test_a_resumed_run_adds_only_the_execution_that_it_ran():
    _, full, resumed = read_folder(real_data("nextflow/rnaseq-2024-resumed")).workflows
    before, after = (
        {id for task in run.tasks for id in task.measured.execution_id} for run in (full, resumed)
    )
    assert (len(before), len(after), len(after - before)) == (218, 218, 1)


def test_every_kill_for_memory_is_found_and_joined_to_its_retry():
    run = read_folder(real_data("nextflow/rnaseq-memory-kills")).workflow
    outcomes = Counter(outcome for task in run.tasks for outcome in task.measured.outcome)
    assert outcomes == {"succeeded": 1269, "out_of_memory": 194}
    assert (sum(task.instances for task in run.tasks), run.status) == (1269, "succeeded")
