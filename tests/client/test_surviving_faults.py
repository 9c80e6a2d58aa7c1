import os
import signal
import subprocess

import pytest

from tests.client.proxy import LOSE_REPLY, STALL, Proxy
from tests.running_hub import TRACEHUB, free_port, wait_for
from tracehub.client import Client, HubUnavailable, connection, uploads
from tracehub.client.commands import uploading

REFUSED = (403, {})


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(uploads, "CHUNK_WORKFLOWS", 2)


def upload(tracehub, path):
    (summary,) = tracehub("upload", path, "--wait", "--json").records
    return summary["accepted"], summary["duplicates"]


def test_a_lost_reply_or_a_passing_error_stores_each_run_once(tracehub, proxy, write, runs, small_chunks):
    proxy.spoil("uploads", LOSE_REPLY, None, (502, {}), LOSE_REPLY)
    assert upload(tracehub, write(runs(5))) == (5, 0)
    assert len(proxy.posts("uploads")) == 6


def test_the_client_waits_as_long_as_the_hub_asks(tracehub, proxy, write, runs):
    proxy.spoil("uploads", (429, {"Retry-After": "1"}))
    tracehub("upload", write(runs(1)))
    refused, accepted = proxy.posts("uploads")
    assert accepted.at - refused.at >= 1


def test_a_wait_beyond_the_clients_patience_fails_at_once(proxy, runs):
    proxy.spoil("uploads", (429, {"Retry-After": "Fri, 31 Dec 2999 23:59:59 GMT"}))
    with Client() as client, pytest.raises(HubUnavailable, match="429"):
        client.upload(runs(1))


def test_an_interrupted_upload_sends_only_the_rest(tracehub, proxy, write, runs, small_chunks, home):
    path = write(runs(7))
    proxy.spoil("uploads", None, None, LOSE_REPLY, REFUSED, REFUSED)
    tracehub("upload", path, exit_code=1)
    stored = {sent.body for sent in proxy.posts("uploads")[:2]}
    proxy.fault = lambda _: None
    proxy.seen.clear()

    assert upload(tracehub, path) == (7, 0)
    assert stored.isdisjoint(sent.body for sent in proxy.posts("uploads"))
    assert not any(home.rglob("uploads/*"))
    assert upload(tracehub, path) == (0, 7)


def test_a_file_changed_since_the_interruption_is_sent_whole(tracehub, proxy, write, runs, small_chunks):
    proxy.spoil("uploads", None, REFUSED)
    tracehub("upload", write(runs(4)), exit_code=1)
    assert upload(tracehub, write(runs(4))) == (4, 0)


def test_a_chunk_that_the_hub_has_forgotten_is_sent_again(tracehub, proxy, write, runs, small_chunks):
    path = write(runs(4))
    proxy.spoil("uploads", None, REFUSED)
    tracehub("upload", path, exit_code=1)
    proxy.seen.clear()
    proxy.fault = lambda seen: (404, {}) if seen.method == "GET" and "uploads" in seen.path else None
    tracehub("upload", path)
    assert len(proxy.posts("uploads")) == 2


def test_an_upload_works_where_no_journal_can_be_written(tracehub, proxy, write, runs, small_chunks, home):
    home.write_text("a file, where a folder should be")
    assert upload(tracehub, write(runs(5))) == (5, 0)


def test_a_hub_that_is_down_gives_one_message(tracehub, write, runs, monkeypatch):
    url = f"http://127.0.0.1:{free_port()}"
    monkeypatch.setenv("TRACEHUB_URL", url)
    monkeypatch.setenv("TRACEHUB_TOKEN", "token")
    monkeypatch.setattr(connection, "_FIRST_CONTACT_PATIENCE_S", 0.3)
    (message,) = tracehub("upload", write(runs(1)), exit_code=1).stderr.splitlines()
    assert f"cannot reach the hub at {url}" in message


@pytest.mark.parametrize("fault", [STALL, (401, {}), (503, {})])
def test_a_best_effort_never_fails_a_pipeline(tracehub, proxy, write, runs, monkeypatch, fault):
    monkeypatch.setattr(uploading, "_HOOK_PATIENCE_S", 0.3)
    proxy.fault = lambda _: fault
    (message,) = tracehub("upload", write(runs(1)), "--best-effort").stderr.splitlines()
    assert message.startswith("Warning:")


def test_ctrl_c_does_not_wait_for_a_silent_hub(proxy, write, runs):
    proxy.spoil("uploads", STALL)
    with subprocess.Popen(
        [TRACEHUB, "upload", write(runs(1))],
        env=os.environ,
        stderr=subprocess.PIPE,
        # A suite that runs in the background would pass on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(lambda: proxy.posts("uploads"))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert process.stderr.read() == b""


def test_waiting_for_a_hub_with_no_worker_is_told_and_ends(monkeypatch, caplog):
    monkeypatch.setattr(connection, "_WORKER_CHECK_PAUSE_S", 0)
    with Proxy(f"http://127.0.0.1:{free_port()}") as idle, Client(idle.url, "token", patience_s=3) as client:
        idle.fault = lambda seen: (
            (503, {}, b'{"workers": {"train": false}}')
            if seen.path == "/healthz"
            else (200, {}, b'{"id": "1"}')
        )
        with pytest.raises(HubUnavailable, match="no live worker for its train queue"):
            client.refresh(wait=True)
    assert caplog.text.count("no live worker") == 1
