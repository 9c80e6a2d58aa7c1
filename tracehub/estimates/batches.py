"""Many plans at once, answered by a worker. Plans and results are kept sealed, and not for long."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import timedelta

import msgspec
from django.utils import timezone

from tracehub.accounts.models import Workspace
from tracehub.core.claims import WorkFailed, finish
from tracehub.core.encryption import read_sealed, save_sealed
from tracehub.core.queues import wake_after_commit
from tracehub.core.storage import delete_after_commit, delete_orphans
from tracehub.estimates.answers import answer, prepare
from tracehub.estimates.models import EstimateBatch
from tracehub.formats import native
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.estimate import Estimate, Refusal

FOLDER = "batches"
LIFETIME = timedelta(hours=1)
MAX_PLANS = 10_000
MAX_TASKS = 500_000  # an answer is up to thirty times the size of its task
_PLANS_AT_A_TIME = 1000
_BYTES_AT_A_TIME = 2 * 2**20


class _Identified(msgspec.Struct):
    run_id: str | None = None


def submit_batch(
    *, workspace: Workspace, plans: Sequence[msgspec.Raw], use_outcomes: bool = False
) -> EstimateBatch:
    batch = EstimateBatch(workspace=workspace, use_outcomes=use_outcomes)
    batch.file = save_sealed(f"{FOLDER}/{batch.id}.plans", map(msgspec.json.encode, _in_groups(plans)))
    batch.backlog = _backlog(workspace)
    batch.save(force_insert=True)
    wake_after_commit(batch.queue)
    return batch


def answer_batch(batch: EstimateBatch) -> None:
    plans = batch.file
    finish(batch, file=save_sealed(f"{FOLDER}/{batch.id}.{batch.claim}", _answers(batch)))
    delete_after_commit(plans)


def batch_results(batch: EstimateBatch) -> msgspec.Raw | None:
    """A JSON array, once the batch is done."""
    if batch.status != EstimateBatch.Status.DONE:
        return None
    return msgspec.Raw(b"[" + b",".join(group[1:-1] for group in read_sealed(batch.file)) + b"]")


def forget_batch(batch: EstimateBatch) -> None:
    batch.delete()
    delete_after_commit(batch.file)


def tidy_batches() -> None:
    for batch in EstimateBatch.objects.filter(created_at__lt=timezone.now() - LIFETIME):
        forget_batch(batch)
    delete_orphans(FOLDER, set(EstimateBatch.objects.values_list("file", flat=True)))


def _backlog(workspace: Workspace) -> int:
    """Whoever has batches waiting, in whichever workspace, goes after those who have fewer."""
    theirs = Workspace.objects.filter(members__user__memberships__workspace=workspace)
    return EstimateBatch.objects.filter(status__in=EstimateBatch.OPEN, workspace__in=theirs).count()


def _in_groups(plans: Sequence[msgspec.Raw]) -> Iterator[list[msgspec.Raw]]:
    group: list[msgspec.Raw] = []
    size = 0
    for plan in plans:
        group.append(plan)
        size += len(plan)
        if len(group) == _PLANS_AT_A_TIME or size > _BYTES_AT_A_TIME:
            yield group
            group, size = [], 0
    if group:
        yield group


def _answers(batch: EstimateBatch) -> Iterator[bytes]:
    tasks = 0
    for group in read_sealed(batch.file):
        results = _answer_each(batch, msgspec.json.decode(group, type=list[msgspec.Raw]))
        tasks += sum(len(result.tasks) for result in results if isinstance(result, Estimate))
        if tasks > MAX_TASKS:
            raise WorkFailed(f"A batch is limited to {MAX_TASKS:,} tasks in all. Send it in parts.")
        yield msgspec.json.encode(results)


def _answer_each(batch: EstimateBatch, documents: list[msgspec.Raw]) -> list[Estimate | Refusal]:
    plans, queries, refusals = [], [], {}
    for position, document in enumerate(documents):
        try:
            plan = native.decode_request(bytes(document), use_outcomes=batch.use_outcomes)
            queries.append(prepare(batch.workspace, plan))
            plans.append(plan)
        except InvalidWorkflow as fault:
            refusals[position] = Refusal(_run_id(document), str(fault))
    estimates = iter(answer(batch.workspace, plans, queries))
    return [refusals.get(position) or next(estimates) for position in range(len(documents))]


def _run_id(document: msgspec.Raw) -> str | None:
    with contextlib.suppress(msgspec.DecodeError, ValueError, RecursionError):
        return msgspec.json.decode(document, type=_Identified).run_id
    return None
