import pytest

from tests.formats import inputs
from tests.running_hub import wait_for
from tests.watching.runs import rows_of, until
from tracehub.client import Client, Watcher, watching


@pytest.fixture(scope="module")
def user(hub):
    return hub.create_user()


@pytest.fixture
def trace(proxy, tracehub, tmp_path):
    """Where the next run writes, once an earlier one is stored."""
    (tmp_path / "earlier.txt").write_text(until(rows_of(1), 1)[0])
    tracehub("upload", tmp_path / "earlier.txt", "--wait", "--private")
    (tmp_path / "run").mkdir()
    return tmp_path / "run" / "trace.txt"


def own_runs(user):
    return sorted(each["status"] for each in user.api.get("traces/?mine=true").json()["results"])


def test_one_look_fits_80_columns_and_names_the_tasks_to_come(trace, tracehub, proxy, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    text, left = until(rows_of(2), 0.4)
    trace.write_text(text)
    lines = tracehub("watch", trace.parent, "--once").stdout.splitlines()
    assert lines[0].startswith("About 2") and max(map(len, lines)) <= 80  # noqa: PT018
    assert [line.split()[:2] for line in lines if line.startswith(("ALIGN", "COUNT"))] == [
        ["ALIGN", "4/12"],
        ["COUNT", "0/12"],
    ]
    [estimate] = tracehub("watch", trace, "--once", "--json").records
    assert estimate["remaining_s"]["p50"] == pytest.approx(left, rel=0.05)
    assert [task["id"] for task in estimate["tasks"]] == ["P:TRIM", "P:ALIGN", "P:COUNT", "P:SUMMARY"]
    assert "Remaining" in tracehub("estimate", trace).stdout
    assert not any(b"ALIGN" in request.body for request in proxy.seen)


def test_a_trace_that_is_cut_in_a_row_is_estimated_with_its_tasks_to_come(trace, tracehub):
    trace.write_text(until(rows_of(2), 0.4)[0][:-12])
    result = tracehub("estimate", trace)
    assert "Note: " + f"{trace}, line" in result.stderr
    assert result.stdout.splitlines()[1].split()[0] == "Remaining:"
    assert "\nCOUNT " in result.stdout
    assert "As recommended" not in result.stdout
    assert "cut short" in tracehub("convert", trace, exit_code=1).stderr


def test_a_trace_with_no_time_of_day_gets_no_time_so_far(trace, tracehub):
    header, *rows = (line.split("\t") for line in until(rows_of(2), 0.4)[0].splitlines())
    kept = [header.index(name) for name in ("name", "status", "realtime")]
    trace.write_text("".join("\t".join(row[at] for at in kept) + "\n" for row in [header, *rows]))
    assert "so far" not in tracehub("watch", trace, "--once").stdout
    for command in (["watch", "--once"], ["estimate"]):
        [estimate] = tracehub(*command, trace, "--json").records
        assert (estimate["progress"]["elapsed_s"], estimate["progress"]["share_done"]) == (None, None)
        assert estimate["runtime_s"]["p50"] == pytest.approx(2120, rel=0.15)


def test_a_run_is_live_outlasts_an_absent_hub_and_is_stored_once(trace, proxy, user, monkeypatch):
    monkeypatch.setattr(watching, "_RETRY_S", 0)
    monkeypatch.setattr(watching, "_FIRST_UPLOADS_S", 0)
    rows = rows_of(2)
    with Client(patience_s=5) as client, Client(patience_s=0.001) as impatient:
        watcher = Watcher(client, trace, upload=True, private=True, interval_s=0)
        assert watcher.poll() is None
        for share in (0.06, 0.4):
            trace.write_text(until(rows, share)[0])
            assert watcher.poll().estimate.remaining_s.p50 > 0
        wait_for(lambda: own_runs(user) == ["running", "succeeded"])
        away = Watcher(impatient, trace).poll()
        assert (away.estimate, away.progress.states[1].done) == (None, 4)

        trace.write_text(until(rows, 1)[0])
        proxy.fault = lambda _: (503, {"Retry-After": "60"})
        assert "not available" in watcher.poll().hub_error
        proxy.fault = lambda _: None
        *_, last = watcher
    assert (last.status, last.estimate.remaining_s.p90, last.stored.status) == ("succeeded", 0, "done")
    assert own_runs(user) == ["succeeded"] * 2
    for each in user.api.get("traces/?mine=true").json()["results"]:
        assert each["runtime_s"] == pytest.approx(2120, rel=0.05)


def test_a_trace_that_is_written_anew_is_followed_from_its_start(trace):
    with Client() as client:
        watcher = Watcher(client, trace)
        trace.write_text(until(rows_of(2), 0.8)[0])
        before = watcher.poll()
        trace.write_text(until(rows_of(3), 0.1)[0])
        after = watcher.poll() or watcher.poll()
    assert after.run.run_id != before.run.run_id
    assert after.progress.share_done < 0.2 < before.progress.share_done


def test_what_cannot_be_followed_is_refused_with_its_cause(proxy, tracehub, tmp_path):
    (tmp_path / "notes.txt").write_text("no run\n")
    (tmp_path / "empty").mkdir()
    for name, cause in [
        ("notes.txt", "no Nextflow trace"),
        ("empty", "has recorded a task"),
        ("lost", "No such"),
    ]:
        assert cause in tracehub("watch", tmp_path / name, "--once", exit_code=1).stderr


def test_a_spark_application_is_followed_to_its_end(proxy, tracehub, tmp_path):
    (log := tmp_path / "app-1").write_text(inputs.json_lines(inputs.SPARK_EVENTS[:5]))
    assert "1 of 3 instances done" in tracehub("watch", log, "--once").stdout
    log.write_text(inputs.json_lines(inputs.SPARK_EVENTS))
    assert tracehub("watch", log).stdout.startswith("Spark run succeeded after 4s: 3 instances done")
