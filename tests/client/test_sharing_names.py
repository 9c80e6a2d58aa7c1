import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.naming.reports import NAMES, TOOLS, names_in, report
from tracehub.client import Client
from tracehub.client.commands import naming

NAMED, BARE = (NAMES, TOOLS), ({}, [])
QUESTION = "on every upload of this workspace?"


@pytest.fixture
def client(hub, home, monkeypatch):
    monkeypatch.setenv("TRACEHUB_URL", hub.url)
    monkeypatch.setenv("TRACEHUB_TOKEN", hub.create_user().token)
    monkeypatch.delenv("CI", raising=False)
    with Client() as client:
        yield client
        for trace in list(client.traces(mine=True)):
            client.withdraw(trace["id"])


@pytest.fixture
def path(tmp_path):
    (tmp_path / "report.html").write_text(report()["report.html"])
    return tmp_path / "report.html"


def stored(client):
    [trace] = client.traces(mine=True)
    return names_in(client.trace(trace["id"]))


def at_a_terminal(*arguments, typed=""):
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    command = [sys.executable, "-c", "from tracehub.client.cli import app; app()", *map(str, arguments)]
    shown = b""
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with suppress(OSError):  # the terminal's end
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()


@pytest.mark.parametrize(("typed", "chosen", "seen"), [("y\n", True, NAMED), ("\n", False, BARE)])
def test_a_terminal_is_asked_once(client, path, typed, chosen, seen):
    shown = at_a_terminal("upload", path, "--wait", typed=typed)
    assert QUESTION in shown
    assert "nf-core/rnaseq, 3.14.0, FASTQC" in shown
    assert (client.workspace().share_names, stored(client)) == (chosen, seen)
    assert QUESTION not in at_a_terminal("upload", path, "--wait")


def test_a_script_and_a_hook_are_neither_asked_nor_opted_in(client, path, tracehub):
    assert QUESTION not in tracehub("upload", path, "--wait", stdin="y\n").output
    assert QUESTION not in at_a_terminal("upload", path, "--wait", "--best-effort", typed="y\n")
    assert (client.workspace().share_names, stored(client)) == (None, BARE)


@pytest.mark.parametrize("typed", ["", "make all\n"])
def test_silence_and_a_pasted_command_are_no_answer(monkeypatch, typed):
    ours, theirs = pty.openpty()
    monkeypatch.setattr(naming, "_ANSWER_WITHIN_S", 0.1)
    with os.fdopen(ours, "wb", buffering=0) as keyboard, os.fdopen(theirs) as terminal:
        keyboard.write(typed.encode())
        monkeypatch.setattr(sys, "stdin", terminal)
        assert naming._ask("?") is None


def test_a_dry_run_follows_the_choice_as_the_upload_does(client, path, tracehub, tmp_path):
    def rehearsed(*options):
        return names_in(*tracehub("upload", path, "--dry-run", *options).records)

    assert "rnaseq" not in tracehub("upload", path, "--dry-run").stdout
    assert rehearsed("--tool-names") == NAMED
    assert "share their tools'" in tracehub("names", "--share").stdout
    assert (rehearsed(), rehearsed("--no-tool-names")) == (NAMED, BARE)
    (tmp_path / "key").write_text("ab" * 32)
    assert rehearsed("--key-file", tmp_path / "key") == BARE
    client.upload(path, wait=True)
    assert stored(client) == NAMED


def test_the_command_takes_names_back_and_says_why_they_stay_away(client, path, tracehub):
    tracehub("upload", path, "--wait", "--tool-names")
    tracehub("traces", "set", next(client.traces(mine=True))["id"], "--no-tool-names")
    assert "stay away" in tracehub("upload", path, "--wait", "--tool-names").stderr
    assert stored(client) == BARE
