"""What a worker does with an upload: read and anonymize it, forget the raw files, store the traces."""

from collections.abc import Iterable, Iterator

import msgspec
from django.db import IntegrityError, transaction
from msgspec.structs import replace

from tracehub import formats
from tracehub.core.claims import advance, finish
from tracehub.core.encryption import read_sealed, save_sealed, seal
from tracehub.core.storage import delete_after_commit
from tracehub.formats.limits import HUB_LIMITS
from tracehub.traces.metadata_keys import synonyms, without_synonyms
from tracehub.traces.models import Upload
from tracehub.traces.raw_files import open_raw
from tracehub.traces.standings import Run
from tracehub.traces.storing import KeyChanged, store
from tracehub.traces.uploads import FOLDER
from tracehub.workflow.checks import check_metadata
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.metadata import with_typed
from tracehub.workflow.problems import Problem
from tracehub.workflow.shared_names import with_names, without_names
from tracehub.workflow.types import Workflow

MAX_PROBLEMS = 1000
_BATCH_RUNS = 2000
_BATCH_BYTES = 8 * 2**20
_LISTED_TRACES = 50

_decode_batch = msgspec.msgpack.Decoder(list[Run]).decode


def ingest(upload: Upload) -> None:
    if not upload.is_read:
        _read(upload)
    if not upload.found and not upload.rejected:
        causes = [problem for problem in upload.problems if problem.kind == "unreadable"] or upload.problems
        _close(upload, error=f"No workflow was found{f': {causes[0].cause}' if causes else '.'}")
    elif upload.preview:
        finish(upload)
    else:
        try:
            for batch in anonymized_batches(upload, skip=upload.batches_stored):
                _store_batch(upload, batch)
        except KeyChanged as stop:
            _close(upload, error=str(stop))
        else:
            _close(upload)


def anonymized_batches(upload: Upload, *, skip: int = 0) -> Iterator[list[Run]]:
    """What was read, until it is stored. For a preview it has the names, should their owner choose to share them."""
    return map(_decode_batch, read_sealed(upload.file, skip=skip))


class _Reading:
    def __init__(self, upload: Upload) -> None:
        self.upload = upload
        self.found = self.rejected = 0
        self.problems: list[Problem] = []
        self.unreadable: set[str] = set()

    def batches(self, items: Iterable[Workflow | Problem]) -> Iterator[bytes]:
        pseudonymizer = self.upload.workspace.pseudonymizer
        keep_tools = self.upload.tool_names or self.upload.preview
        batch: list[msgspec.Raw] = []
        size = 0
        for item in items:
            if isinstance(item, Problem):
                self._note(item)
                continue
            self.found += 1
            item = with_names(item) if keep_tools else item
            workflow = pseudonymizer.anonymize(item, keep_tools=keep_tools, keep_names=self.upload.task_names)
            batch.append(msgspec.Raw(msgspec.msgpack.encode((pseudonymizer.run_key(workflow), workflow))))
            size += len(batch[-1])
            if len(batch) == _BATCH_RUNS or size > _BATCH_BYTES:
                yield msgspec.msgpack.encode(batch)
                batch, size = [], 0
        if batch:
            yield msgspec.msgpack.encode(batch)

    def _note(self, problem: Problem) -> None:
        self.rejected += problem.kind == "invalid"
        if problem.kind == "unreadable":
            self.unreadable.add(problem.file)
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(problem if self.upload.task_names else replace(problem, task_id=None))


def _read(upload: Upload) -> None:
    raw, reading = upload.file, _Reading(upload)
    with open_raw(raw) as sources:
        batches = reading.batches(formats.read(sources, limits=HUB_LIMITS))
        anonymized = save_sealed(f"{FOLDER}/{upload.id}.{upload.claim}", batches)
    advance(
        upload,
        file=anonymized,
        is_read=True,
        attempts=1,
        found=reading.found,
        rejected=reading.rejected,
        unreadable_files=len(reading.unreadable),
        sealed_problems=seal(msgspec.json.encode(reading.problems)),
    )
    delete_after_commit(raw)


def _store_batch(upload: Upload, batch: list[Run]) -> None:
    runs, faults = _as_confirmed(upload, batch)
    for tries_left in (2, 1, 0):
        try:
            with transaction.atomic():
                # First, so that a worker that lost its claim writes nothing, and a deleted account gains nothing.
                advance(upload, attempts=1)
                stored = store(upload, runs)
                problems = [Problem("invalid", cause) for cause in faults + stored.faults]
                # First, where many notes on the files cannot crowd them out.
                told = [Problem("note", note) for note in stored.notes] + upload.problems + problems
                listed = stored.trace_ids[: _LISTED_TRACES - len(upload.trace_ids)]
                advance(
                    upload,
                    batches_stored=upload.batches_stored + 1,
                    accepted=upload.accepted + stored.accepted,
                    rejected=upload.rejected + len(problems),
                    duplicates=upload.duplicates + len(batch) - stored.accepted - len(problems),
                    left_out=upload.left_out + stored.left_out,
                    sealed_problems=seal(msgspec.json.encode(told[:MAX_PROBLEMS])),
                    trace_ids=[*upload.trace_ids, *map(str, listed)],
                )
            return
        except IntegrityError:
            # Another worker stored one of these runs meanwhile; the next try finds it.
            if not tries_left:
                raise


def _as_confirmed(upload: Upload, batch: list[Run]) -> tuple[list[Run], list[str]]:
    """Applies the choices that were made after a preview, and the hub's metadata synonyms."""
    runs, faults, known = [], [], synonyms()
    for key, workflow in batch:
        if not upload.tool_names:
            workflow = without_names(workflow)
        if upload.metadata:
            workflow = with_typed(workflow, upload.metadata)
            try:
                check_metadata(workflow.metadata, stored=True)
            except InvalidWorkflow as fault:
                faults.append(str(fault))
                continue
        if known:
            workflow.metadata = without_synonyms(workflow.metadata, known)
            workflow.derived_keys = sorted(
                known[name][0] if name in known and name not in workflow.metadata else name
                for name in workflow.derived_keys
            )
        runs.append((key, workflow))
    return runs, faults


def _close(upload: Upload, *, error: str = "") -> None:
    file = upload.file
    finish(upload, error=error, file="", metadata={})
    delete_after_commit(file)
