"""`upload`."""

import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracehub.client.client import PATIENCE_S, Client
from tracehub.client.commands import naming
from tracehub.client.commands.display import print_json, print_line, progress_bar, with_progress
from tracehub.client.commands.files import conclude
from tracehub.client.commands.messages import say
from tracehub.client.credentials import read_key
from tracehub.client.errors import ClientError, NotLoggedIn, explain
from tracehub.client.reading import Reading
from tracehub.client.uploads import UploadSummary, anonymized_lines
from tracehub.exports.wording import counted
from tracehub.workflow.pseudonyms import KEY_BYTES, Pseudonymizer

_HOOK_PATIENCE_S = 5


@contextmanager
def forgiving(best_effort: bool) -> Iterator[float]:
    """Gives the patience to use. A best effort turns a failure into a warning."""
    try:
        yield _HOOK_PATIENCE_S if best_effort else PATIENCE_S
    except (ClientError, OSError) as error:
        if not best_effort:
            raise
        say(f"Warning: the upload to TraceHub did not finish: {explain(error)}")


def upload(
    reading: Reading,
    key_file: Path | None,
    patience_s: float,
    *,
    tool_names: bool | None,
    may_ask: bool,
    as_json: bool,
    **options: bool,
) -> None:
    if may_ask and tool_names is None:
        with Client(key_file=key_file, patience_s=patience_s) as client:
            naming.offer(client, reading)
    with (
        progress_bar("Reading") as on_progress,
        Client(key_file=key_file, patience_s=patience_s, on_progress=on_progress) as client,
    ):
        summary = client.upload(reading, tool_names=tool_names, **options)
    for problem in summary.problems[len(reading.problems) :]:
        say(f"The hub reports: {problem}")
    if as_json:
        print_json(summary)
    elif summary.sent:
        print_line(describe_upload(summary))
    if summary.error:
        raise ClientError(f"the hub could not finish the upload: {summary.error}")
    conclude(reading)
    if summary.accepted == summary.duplicates == 0:
        raise ClientError("the hub rejected every workflow")


def describe_upload(summary: UploadSummary) -> str:
    rejected = f"{summary.rejected:,} rejected"
    if unreadable := {problem.file for problem in summary.problems if problem.kind == "unreadable"}:
        rejected += f", {counted(len(unreadable), 'unreadable file')}"
    if summary.accepted is None:
        return f"Sent {counted(summary.sent, 'workflow')}, which the hub is storing; {rejected}."
    duplicates = counted((summary.duplicates or 0) - summary.left_out, "duplicate")
    if summary.left_out:
        duplicates += f", {summary.left_out:,} left out"
    return f"Upload {summary.status}: {summary.accepted:,} accepted, {duplicates}, {rejected}."


def rehearse(
    reading: Reading, key_file: Path | None, patience_s: float, *, tool_names: bool | None, task_names: bool
) -> None:
    pseudonymizer, by_default = _key_and_choice(key_file, patience_s)
    tool_names = by_default if tool_names is None else tool_names
    lines = anonymized_lines(reading, pseudonymizer, tool_names=tool_names, task_names=task_names)
    sys.stdout.buffer.writelines(with_progress(lines, "Reading"))
    conclude(reading)


def _key_and_choice(key_file: Path | None, patience_s: float) -> tuple[Pseudonymizer, bool]:
    """What an upload would anonymize with, and whether it would share names by default."""
    if key := read_key(key_file):
        return Pseudonymizer(key), False
    try:
        with Client(patience_s=patience_s) as client:
            return client.pseudonymizer, client.names_by_default()
    except NotLoggedIn:
        say("Note: no hub is known, so a throw-away key is used. An upload's pseudonyms will differ.")
        return Pseudonymizer(secrets.token_bytes(KEY_BYTES)), False
