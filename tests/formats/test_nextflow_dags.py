import pytest

from tests.formats.engine_files import nextflow_dot, nextflow_row, nextflow_trace, read_files

DOT = """digraph "dag" {
rankdir=TB;
v0 [shape=point,label="",fixedsize=true,width=0.1,xlabel="Channel.fromPath"];
v1 [label="RNA:PREP:TRIM"];
v0 -> v1 [label="reads"];
v2 [shape=circle,label="",fixedsize=true,width=0.1,xlabel="map"];
v1 -> v2;
v3 [label="RNA:ALIGN"];
v2 -> v3;
v4 [shape=circle,label="",fixedsize=true,width=0.1,xlabel="mix"];
v2 -> v4;
v3 -> v4;
v5 [label="REPORT"];
v4 -> v5;
}
"""
CYTOSCAPE = """<html><title>Nextflow Cytoscape.js with Dagre</title>
{ data: { id: 'p0', label: 'Channel.fromPath'}, classes: 'ORIGIN' },
{ data: { id: 'p1', label: 'RNA:PREP:TRIM'}, classes: 'PROCESS' },
{ data: { id: 'p2', label: 'map'}, classes: 'OPERATOR' },
{ data: { id: 'p3', label: 'RNA:ALIGN'}, classes: 'PROCESS' },
{ data: { id: 'p5', label: 'REPORT'}, classes: 'PROCESS' },
{ data: { source: 'p0', target: 'p1', label: 'reads' } },
{ data: { source: 'p1', target: 'p2'} },
{ data: { source: 'p2', target: 'p3'} },
{ data: { source: 'p2', target: 'p5'} },
{ data: { source: 'p3', target: 'p5'} },
"""
# The two operators are drawn as one node, which ALIGN both feeds and is fed by.
MERMAID = """<pre class="mermaid">
flowchart TB
    subgraph " "
    v0["Channel.fromPath"]
    end
    subgraph RNA
    subgraph PREP
    v1([TRIM])
    end
    v3([ALIGN])
    v2(( ))
    end
    v5([REPORT])
    v0 --> v1
    v1 --> v2
    v2 --> v3
    v3 --> v2
    v2 --> v5
</pre>"""
OLD_MERMAID = """flowchart TD
    p0((Channel.fromPath))
    p1[RNA:PREP:TRIM]
    p2([map])
    p3[RNA:ALIGN]
    p5[REPORT]
    p0 -->|reads| p1
    p1 --> p2
    p2 -->|trimmed| p3
    p2 --> p5
    p3 --> p5
"""
PARENTS = {"RNA:PREP:TRIM": [], "RNA:ALIGN": ["RNA:PREP:TRIM"], "REPORT": ["RNA:PREP:TRIM", "RNA:ALIGN"]}


@pytest.mark.parametrize(
    "dag",
    [
        DOT,
        DOT.replace("\n", "\r\n"),
        CYTOSCAPE,
        OLD_MERMAID,
        MERMAID,
        MERMAID.partition("\n")[2].replace("\n", "\r"),
        MERMAID.replace("subgraph PREP", "subgraph RNA::PREP [PREP]"),
        MERMAID.replace("subgraph PREP", 'subgraph "RNA:PREP [PREP]"').replace("[TRIM]", '["TRIM"]'),
        MERMAID.replace("v2(( ))", "v2([map])").replace("v0 -->", "v0 -->|reads|"),
    ],
)
def test_each_form_alone_is_a_plan_with_the_ids_that_a_trace_gives(dag):
    plan = read_files({"dag": dag})
    assert (plan.workflow.status, plan.parents) == ("planned", PARENTS)
    trace = nextflow_trace([nextflow_row(number, f"{name} (s)") for number, name in enumerate(PARENTS, 1)])
    assert read_files({"dag": dag, "trace.txt": trace}).parents == PARENTS


def test_a_path_through_a_process_that_never_ran_becomes_an_edge():
    trace = nextflow_trace([nextflow_row(1, "A"), nextflow_row(2, "C")])
    assert read_files({"trace.txt": trace, "dag.dot": nextflow_dot("A", "B", "C")}).parents == {
        "A": [],
        "C": ["A"],
    }


def test_the_dag_of_another_pipeline_gives_no_edges():
    read = read_files({"trace.txt": nextflow_trace([nextflow_row(1, "X")]), "dag.dot": DOT})
    assert not read.workflow.edges_known
    assert "none of the runs" in read.said("skipped")


def test_a_long_chain_needs_no_recursion():
    plan = read_files({"dag.dot": nextflow_dot(*(f"P{number}" for number in range(5000)))})
    assert plan.parents["P4999"] == ["P4998"]


def test_endless_nesting_and_too_many_edges_are_refused():
    nested = read_files({"dag.mmd": "flowchart TB\n" + "subgraph A\n" * 100_000})
    assert "deeper than the limit" in nested.said("unreadable")
    lines = [f'v{node} [label="P{node}"];\nv{node} -> v1000;' for node in range(1000)]
    lines += [f'v{node} [label="P{node}"];\nv1000 -> v{node};' for node in range(1001, 2000)]
    dense = read_files({"dag.dot": "digraph G {\n" + "\n".join(lines)})
    assert "limit of 200,000 edges" in dense.said("invalid")


def test_merged_operators_pass_on_what_later_ones_feed_them_even_in_a_circle():
    nodes = ['v1(["A"])', 'v3(["B"])', 'v6(["C"])', 'v9(["END"])']
    edges = [(1, 2), (3, 4), (6, 7), (7, 4), (4, 2), (2, 7), (2, 9)]
    text = "\n".join(["flowchart TB", *nodes, *(f"v{source} --> v{target}" for source, target in edges)])
    assert read_files({"dag.mmd": text}).parents["END"] == ["A", "B", "C"]
