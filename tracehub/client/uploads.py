"""Sending anonymized traces in chunks, each of which is an upload on the hub."""

from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from http import HTTPStatus
from typing import Literal

import msgspec

from tracehub.client.connection import Connection
from tracehub.client.errors import HubRefused
from tracehub.client.journal import Journal
from tracehub.client.known_names import remember
from tracehub.client.reading import Reading
from tracehub.client.replies import Upload
from tracehub.client.streaming import OnProgress, chunked, overlapped
from tracehub.workflow.problems import Problem
from tracehub.workflow.pseudonyms import Pseudonymizer
from tracehub.workflow.request import as_workflow
from tracehub.workflow.shared_names import with_names, without_names

CHUNK_WORKFLOWS = 2_000


class UploadSummary(msgspec.Struct, kw_only=True):
    """`accepted` and `duplicates` are known once the hub has read everything."""

    status: Literal["queued", "done", "failed"]
    uploads: list[str]
    sent: int
    accepted: int | None = None
    duplicates: int | None = None
    left_out: int = 0  # of the duplicates: withdrawn runs, and other workspaces'
    rejected: int = 0
    problems: list[Problem] = []
    error: str | None = None


def anonymized_lines(
    reading: Reading, pseudonymizer: Pseudonymizer, *, tool_names: bool, task_names: bool
) -> Iterator[bytes]:
    """All that an upload sends: native JSON Lines."""
    processes: dict[str, None] = {}
    for workflow in reading.workflows():
        if workflow.engine == "nextflow" and workflow.pseudonym_key_id is None:
            processes |= dict.fromkeys(task.id for task in workflow.tasks)
        run = (with_names if tool_names else without_names)(as_workflow(workflow))
        anonymized = pseudonymizer.anonymize(run, keep_tools=tool_names, keep_names=task_names)
        yield msgspec.json.encode(anonymized) + b"\n"
    remember(processes)


class Uploader:
    def __init__(
        self, connection: Connection, options: Mapping[str, str], journal: Journal, on_progress: OnProgress
    ) -> None:
        self._connection = connection
        self._options = options
        self._journal = journal
        self._on_progress = on_progress

    def run(self, lines: Iterable[bytes], *, wait: bool) -> UploadSummary:
        summary = UploadSummary(status="queued", uploads=[], sent=0)
        sizes: dict[str, int] = {}
        for upload_id, count in overlapped(self._send, enumerate(chunked(lines, len, CHUNK_WORKFLOWS)), 1):
            sizes[upload_id] = count
            summary.sent += count
            self._on_progress("Sending", summary.sent, None)
        summary.uploads = list(sizes)
        if wait:
            self._collect(summary, sizes)
        # Sending the same files again is now a new upload, which reports them as duplicates.
        self._journal.forget()
        return summary

    def _send(self, numbered: tuple[int, tuple[list[bytes], bool]]) -> tuple[str, int]:
        number, (lines, more_follow) = numbered
        if more_follow:
            self._journal.begin()
        body = b"".join(lines)
        # With its number, a chunk that repeats an earlier one is still counted, as duplicates.
        chunk_hash = f"{number}-{sha256(body).hexdigest()[:32]}"
        upload = self._sent_before(chunk_hash)
        if upload is None or upload.status == "failed":
            # The key of a failed upload would only fetch that failure again.
            key = sha256(f"{self._journal.nonce} {chunk_hash} {upload and upload.id}".encode()).hexdigest()
            upload = self._connection.request(
                "POST", "uploads/", Upload, body=body, query=self._options, headers={"Idempotency-Key": key}
            )
            self._journal.record(chunk_hash, upload.id)
        return upload.id, len(lines)

    def _sent_before(self, chunk_hash: str) -> Upload | None:
        """The journal is believed only where the hub agrees: it may have been restored from a backup."""
        if chunk_hash not in self._journal.upload_ids:
            return None
        try:
            return self._connection.request("GET", f"uploads/{self._journal.upload_ids[chunk_hash]}/", Upload)
        except HubRefused as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise
            return None

    def _collect(self, summary: UploadSummary, sizes: Mapping[str, int]) -> None:
        summary.status, summary.accepted, summary.duplicates = "done", 0, 0
        stored = 0
        for upload_id, count in sizes.items():
            self._on_progress("Storing", stored, summary.sent)
            upload = self._connection.wait(f"uploads/{upload_id}/", Upload)
            stored += count
            summary.accepted += upload.accepted
            summary.duplicates += upload.duplicates
            summary.left_out += upload.left_out
            summary.rejected += upload.rejected
            summary.problems += upload.problems
            if upload.status == "failed":
                summary.status, summary.error = "failed", upload.error
