"""Asking about plans: a few one by one, and many in batches that the hub's workers answer."""

import getpass
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from tracehub.client.connection import Connection
from tracehub.client.errors import ClientError, HubRefused
from tracehub.client.known_names import possible_names
from tracehub.client.replies import EstimateBatch
from tracehub.client.streaming import chunked, overlapped
from tracehub.formats.slurm.names import Name, job_key
from tracehub.workflow.cost import CostComparison, CostRequest
from tracehub.workflow.estimate import Estimate, Refusal
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.pseudonyms import Pseudonymizer
from tracehub.workflow.renaming import rename_mentions, restore_names, restore_names_in_costs
from tracehub.workflow.request import EstimateRequest, as_request, as_workflow
from tracehub.workflow.runs_at_hand import with_warnings
from tracehub.workflow.types import Workflow

BATCH_PLANS = 1_000
FEW_PLANS = 20  # answered by the web process sooner than a worker would wake
_BATCHES_IN_FLIGHT = 3


class Answer(NamedTuple):
    workflow: Workflow | None  # `None` where it was invalid
    estimate: Estimate | Refusal


class _Question(NamedTuple):
    item: Workflow | Refusal
    document: bytes  # empty for a refusal, which only keeps its place


class Asker:
    def __init__(self, connection: Connection, pseudonymizer: Pseudonymizer, *, tool_names: bool) -> None:
        self._connection = connection
        self._pseudonymizer = pseudonymizer
        self._tool_names = tool_names
        self._polling = threading.Lock()  # batches are answered in order, so one poller is enough

    def ask_one(self, plan: Workflow) -> Estimate:
        return self._restored(self._request_one(self._question(plan).document), plan)

    def ask(self, items: Iterable[Workflow | Refusal]) -> Iterator[Answer]:
        chunks = chunked(map(self._question, items), lambda question: len(question.document), BATCH_PLANS)
        for answers in overlapped(self._answer, (chunk for chunk, _ in chunks), _BATCHES_IN_FLIGHT):
            yield from answers

    def ask_costs(self, request: CostRequest) -> CostComparison:
        plan = self._as_sent(request.plan)
        body = msgspec.json.encode(replace(request, plan=plan))
        comparison = self._connection.request("POST", "costs/", CostComparison, body=body)
        return with_warnings(restore_names_in_costs(comparison, plan, request.plan), request.plan)

    def _question(self, item: Workflow | Refusal) -> _Question:
        if isinstance(item, Refusal):
            return _Question(item, b"")
        return _Question(item, msgspec.json.encode(self._as_sent(item)))

    def _as_sent(self, item: Workflow) -> Workflow:
        plan = self._anonymized(as_plan(as_workflow(item)))
        if isinstance(item, EstimateRequest):
            past_runs = [self._anonymized(as_workflow(run)) for run in item.past_runs]
            plan = EstimateRequest.of(
                plan,
                past_runs=past_runs,
                original_metadata=item.original_metadata,
                ignore_stored_run=item.ignore_stored_run,
                with_timeline=item.with_timeline,
            )
        if item.status == "planned" and (key := _callers_job_key(item)):
            plan = replace(as_request(plan), callers_job_key=self._pseudonymizer.pseudonym("job", key))
        return plan

    def _anonymized(self, workflow: Workflow) -> Workflow:
        workflow = self._pseudonymizer.anonymize(workflow, keep_tools=True)
        if self._tool_names:
            return workflow
        disguise = self._pseudonymizer.tool_id
        tasks = [replace(task, tool=disguise(task.tool)) if task.tool else task for task in workflow.tasks]
        return replace(workflow, tasks=tasks)

    def _answer(self, questions: list[_Question]) -> Iterator[Answer]:
        documents = [question.document for question in questions if question.document]
        if len(documents) <= FEW_PLANS:
            return self._pair(
                questions, iter([self._estimate_or_refusal(document) for document in documents])
            )
        return self._pair(questions, map(_decode_result, self._request_batch(documents)))

    def _request_one(self, document: bytes) -> Estimate:
        return self._connection.request("POST", "estimates/", Estimate, body=document)

    def _estimate_or_refusal(self, document: bytes) -> Estimate | Refusal:
        try:
            return self._request_one(document)
        except HubRefused as refusal:
            if refusal.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
                raise
            return Refusal(None, str(refusal))

    def _request_batch(self, documents: list[bytes]) -> list[msgspec.Raw]:
        body = b'{"plans":[%b]}' % b",".join(documents)
        batch = self._connection.request("POST", "estimate-batches/", EstimateBatch, body=body)
        route = f"estimate-batches/{batch.id}/"
        with self._polling:
            batch = self._connection.wait(route, EstimateBatch)
        # The hub would forget it anyway, when it expires.
        with suppress(HubRefused):
            self._connection.request("DELETE", route, type(None))
        if batch.results is None:
            raise ClientError(f"the hub could not answer a batch of plans: {batch.error}")
        return batch.results

    def _pair(self, questions: list[_Question], results: Iterator[Estimate | Refusal]) -> Iterator[Answer]:
        for item, _ in questions:
            if isinstance(item, Refusal):
                yield Answer(None, item)
            elif isinstance(result := next(results), Refusal):
                yield Answer(item, Refusal(item.run_id, result.error))
            else:
                yield Answer(item, self._restored(result, item))

    def _restored(self, estimate: Estimate, plan: Workflow) -> Estimate:
        if estimate.progress and estimate.progress.later_tasks:
            names = possible_names(plan, len(estimate.progress.states)) - {task.id for task in plan.tasks}
            rename_mentions(estimate, {self._pseudonymizer.task_id(name): name for name in names})
        return with_warnings(restore_names(estimate, plan), plan)


def _callers_job_key(plan: Workflow) -> str | None:
    """An sbatch script names no user: it runs as whoever submits it."""
    if plan.traits.lone_jobs and len(plan.tasks) == 1 and not (plan.job_key or plan.pseudonym_key_id):
        with suppress(KeyError, OSError):  # a container's user may have no name
            return job_key(Name(plan.tasks[0].id, True), getpass.getuser())
    return None


def _decode_result(result: msgspec.Raw) -> Estimate | Refusal:
    try:
        return msgspec.json.decode(result, type=Estimate)
    except msgspec.ValidationError:
        return msgspec.json.decode(result, type=Refusal)
