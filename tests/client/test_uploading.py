import secrets

import pytest

from tracehub.client import Client


def counts(result):
    (summary,) = result.records
    return summary["status"], summary["accepted"], summary["duplicates"], summary["rejected"]


def test_an_upload_counts_what_is_new_known_and_invalid(tracehub, proxy, write, runs, cyclic):
    path = write([*runs(3), cyclic])
    first = tracehub("upload", path, "--wait", "--json")
    assert counts(first) == ("done", 3, 0, 1)
    assert first.records[0]["problems"][0]["run_id"] == "loop"
    assert "0 accepted, 3 duplicates, 1 rejected" in tracehub("upload", path, "--wait").stdout


@pytest.mark.parametrize("options", [[], ["--tool-names", "--task-names", "--meta", "site=north"]])
def test_a_dry_run_prints_exactly_what_is_then_sent(tracehub, proxy, write, runs, options):
    path = write(runs(20))
    rehearsed = tracehub("upload", path, "--dry-run", *options).stdout_bytes
    assert proxy.posts("uploads") == []
    tracehub("upload", path, *options)
    assert [sent.body for sent in proxy.posts("uploads")] == [rehearsed]


@pytest.mark.parametrize("command", ["upload", "estimate", "report"])
def test_no_name_leaves_the_machine(tracehub, proxy, write, command):
    task = {"id": "MARKER_task", "tool": "MARKER_tool", "measured": {"execution_id": ["MARKER_execution"]}}
    running = {"run_id": "MARKER_run", "status": "running", "host": "MARKER_host", "tasks": [task]}
    tracehub(command, write([running, {"run_id": "MARKER_invalid", "tasks": []}], "MARKER_file.jsonl"))
    assert proxy.posts("")
    assert "marker" not in repr(proxy.seen).lower()


def test_the_command_and_a_raw_upload_give_a_run_the_same_pseudonyms(tracehub, proxy, user, write, runs):
    path = write(runs(2))
    upload = user.api.post("uploads/", files={"files": path.read_bytes()}).json()
    assert user.finished(f"uploads/{upload['id']}/")["accepted"] == 2
    assert counts(tracehub("upload", path, "--wait", "--json")) == ("done", 0, 2, 0)


def test_a_key_of_ones_own_stays_here_and_still_matches_runs(
    tracehub, proxy, write, runs, tmp_path, monkeypatch
):
    path, key = write(runs(1)), secrets.token_hex(32)
    (tmp_path / "key").write_text(f"{key}\n")
    tracehub("upload", path, "--wait", "--private", "--key-file", tmp_path / "key")
    monkeypatch.setenv("TRACEHUB_KEY_FILE", str(tmp_path / "key"))
    assert "own run" in tracehub("estimate", path, "--json").records[0]["basis"]
    assert key not in repr(proxy.seen)
    assert not any("/key/" in seen.path for seen in proxy.seen)


def test_a_forgotten_key_stops_the_command_before_it_sends(tracehub, proxy, write, runs, tmp_path):
    path = write(runs(1))
    (tmp_path / "key").write_text(secrets.token_hex(32))
    tracehub("upload", path, "--wait", "--private", "--key-file", tmp_path / "key")

    assert "key has changed" in tracehub("upload", path, exit_code=1).stderr
    assert "key has changed" in tracehub("upload", path, "--best-effort").stderr
    assert len(proxy.posts("uploads")) == 1

    meant = tracehub("upload", path, write(runs(1), "next.jsonl"), "--new-key", "--wait", "--json")
    assert counts(meant) == ("done", 1, 0, 1)
    assert counts(tracehub("upload", write(runs(1)), "--wait", "--json")) == ("done", 1, 0, 0)


def test_a_hook_brings_back_nothing_that_was_taken_back(tracehub, proxy, write, runs):
    both = runs(2)
    hook = ["upload", write(both), "--wait", "--meta", "site=north", "--meta", "release=3.10"]
    listing = ["traces", "list", "--workflow", both[0].metadata["workflow"], "--json"]
    tracehub(*hook)
    edited, withdrawn = tracehub(*listing).records
    tracehub("traces", "set", edited["id"], "--unset", "site")
    tracehub("traces", "withdraw", withdrawn["id"])

    again = tracehub(*hook)

    assert "0 accepted, 1 duplicate, 1 left out" in again.stdout
    assert all(word in again.stderr for word in ("--restore", "stays so: site"))
    (trace,) = tracehub(*listing).records
    assert ("site" in trace["metadata"], trace["metadata"]["release"]) == (False, "3.10")
    tracehub(*hook, "--restore", "--meta", "release=3.20")
    assert [trace["metadata"]["release"] for trace in tracehub(*listing).records] == ["3.20"] * 2


def test_a_weak_key_is_refused(tracehub, write, runs, tmp_path):
    (tmp_path / "key").write_text("hunter2")
    result = tracehub("upload", write(runs(1)), "--dry-run", "--key-file", tmp_path / "key", exit_code=1)
    assert "64 hex digits" in result.stderr


def test_the_rest_is_sent_before_an_unreadable_file_fails_the_command(tracehub, proxy, write, runs):
    result = tracehub("upload", write([], "empty.jsonl"), write(runs(2)), "--wait", "--json", exit_code=1)
    assert counts(result) == ("done", 2, 0, 0)
    assert "empty.jsonl: the file is empty" in result.stderr


def test_the_client_takes_paths_workflows_and_dictionaries(proxy, write, runs):
    first, second = runs(2)
    plain = {"run_id": first.run_id, "runtime_s": 5, "tasks": [{"id": "a"}]}
    with Client() as client:
        summary = client.upload(
            [write([first]), second, plain, plain | {"runtime_s": float("nan")}], wait=True
        )
    assert (summary.accepted, summary.rejected) == (3, 1)
