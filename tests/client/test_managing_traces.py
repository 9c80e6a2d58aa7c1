from tracehub.client import Client


def test_a_trace_is_listed_shown_changed_and_withdrawn(tracehub, proxy, write, runs):
    (run,) = runs(1)
    tracehub("upload", write([run]), "--wait", "--private", "--task-names", "--meta", "site=[red]north")
    listing = ["traces", "list", "--mine", "--workflow", run.metadata["workflow"]]
    (trace,) = tracehub(*listing, "--json").records
    assert trace["visibility"] == "private"
    assert trace["id"] in tracehub(*listing).stdout

    shown = tracehub("traces", "show", trace["id"]).stdout
    assert all(text in shown for text in ["site = [red]north", *(task.id for task in run.tasks)])

    changes = ["--meta", "machine_count=3", "--unset", "site", "--visibility", "shared"]
    (changed,) = tracehub("traces", "set", trace["id"], *changes, "--json").records
    assert (changed["visibility"], changed["metadata"]) == ("shared", run.metadata | {"machine_count": 3})

    result = tracehub("traces", "withdraw", "no-such-id", trace["id"], exit_code=1)
    assert "no-such-id" in result.stderr
    assert tracehub(*listing, "--json").records == []


def test_parents_are_counted_where_their_names_would_push_the_figures_off_the_screen(tracehub, proxy):
    long = "NFCORE_RNASEQ:RNASEQ:FASTQ_FASTQC_UMITOOLS_TRIMGALORE:TRIMGALORE"
    tasks = [{"id": long}, {"id": "align", "parents": [long]}, {"id": "sort", "parents": ["align"]}]
    with Client() as client:
        trace = {"metadata": {"workflow": "long names"}, "tasks": tasks}
        client.upload(trace, private=True, task_names=True, wait=True)
        (stored,) = client.traces(workflow="long names", mine=True)
    rows = [line.split()[:3] for line in tracehub("traces", "show", stored["id"]).stdout.splitlines()]
    assert rows[-2:] == [["align", "1", "task"], ["sort", "align", "1"]]


def test_a_listing_follows_pages_and_says_where_it_stops(tracehub, proxy, runs):
    five = runs(5)
    workflow = five[0].metadata["workflow"]
    with Client() as client:
        client.upload(five, private=True, wait=True)
        assert len({trace["id"] for trace in client.traces(workflow=workflow, page_size=2)}) == 5
    assert sum("cursor=" in seen.path for seen in proxy.seen) == 2
    result = tracehub("traces", "list", "--workflow", workflow, "--limit", 3, "--json")
    assert len(result.records) == 3
    assert "--limit 0" in result.stderr
