import uuid
from itertools import takewhile
from typing import Any

import msgspec
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.exceptions import ParseError
from rest_framework.request import Request
from rest_framework.response import Response

from tracehub.accounts.access import AccountThrottle, caller
from tracehub.accounts.large_requests import OneLargeBodyAtATime
from tracehub.accounts.models import Scope
from tracehub.core.bodies import TooLarge, read_body
from tracehub.core.openapi import struct_schema
from tracehub.estimates import batches
from tracehub.estimates.answers import compare_machines, estimate_plan
from tracehub.estimates.by_name import compare_for_workflow
from tracehub.estimates.models import EstimateBatch
from tracehub.formats import native
from tracehub.workflow.cost import CostComparison, CostRequest
from tracehub.workflow.estimate import Estimate, Refusal
from tracehub.workflow.request import EstimateRequest

MAX_PLAN_BYTES = 16 * 2**20
MAX_BATCH_BYTES = 64 * 2**20

_PLANS_SCHEMA = {
    "type": "object",
    "properties": {
        "plans": {"type": "array", "items": struct_schema(EstimateRequest), "maxItems": batches.MAX_PLANS}
    },
    "required": ["plans"],
}
_BATCH_SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "string", "format": "uuid"},
        "status": {"enum": EstimateBatch.Status.values},
        "results": {
            "type": ["array", "null"],
            "items": {"anyOf": [struct_schema(Estimate), struct_schema(Refusal)]},
        },
        "error": {"type": "string"},
    },
}


# A list would hold every entry before it could be counted. This skips those past the limit.
_FirstPlans = msgspec.defstruct(
    "FirstPlans",
    [(f"plan_{number}", msgspec.Raw, msgspec.Raw()) for number in range(batches.MAX_PLANS + 1)],
    array_like=True,
)
_Plans = msgspec.defstruct("Plans", [("plans", _FirstPlans)])


class _BatchState(msgspec.Struct):
    id: uuid.UUID
    status: str
    results: msgspec.Raw | None
    error: str


class EstimateOptionsSerializer(serializers.Serializer):
    use_outcomes = serializers.BooleanField(
        default=False, help_text="Count a plan that is a finished run as one of your own, without storing it."
    )


class _Estimating(OneLargeBodyAtATime):
    write_scopes = [Scope.READ]
    throttle_classes = [AccountThrottle]
    rate = "estimate"

    def uses_outcomes(self) -> bool:
        if not self.request.query_params:
            return False
        options = EstimateOptionsSerializer(data=self.request.query_params.dict())
        options.is_valid(raise_exception=True)
        return options.validated_data["use_outcomes"]


class EstimateView(_Estimating):
    """How long one plan will take, and what each task needs. The plan is not kept."""

    @extend_schema(
        parameters=[EstimateOptionsSerializer],
        request={"application/json": struct_schema(EstimateRequest)},
        responses={200: struct_schema(Estimate)},
    )
    def post(self, request: Request) -> Response:
        plan = native.decode_request(
            read_body(request._request, MAX_PLAN_BYTES), use_outcomes=self.uses_outcomes()
        )
        return Response(estimate_plan(workspace=caller(request).workspace, plan=plan))


class CostView(_Estimating):
    """One plan's runtime and cost on each choice of machines. Neither the plan nor the prices are kept."""

    is_always_large = True

    @extend_schema(
        parameters=[EstimateOptionsSerializer],
        request={"application/json": struct_schema(CostRequest)},
        responses={200: struct_schema(CostComparison)},
    )
    def post(self, request: Request) -> Response:
        asked = native.decode_cost_request(
            read_body(request._request, MAX_PLAN_BYTES), use_outcomes=self.uses_outcomes()
        )
        if not asked.plan.tasks:
            return Response(compare_for_workflow(member=caller(request), request=asked))
        return Response(compare_machines(workspace=caller(request).workspace, request=asked))


class BatchViewSet(_Estimating, viewsets.GenericViewSet):
    """Many plans, answered in order by a worker. Results expire after an hour."""

    queryset = EstimateBatch.objects.none()

    def get_queryset(self) -> QuerySet[EstimateBatch]:
        return EstimateBatch.objects.filter(workspace_id=caller(self.request).workspace_id)

    @extend_schema(
        parameters=[EstimateOptionsSerializer],
        request={"application/json": _PLANS_SCHEMA},
        responses={202: _BATCH_SCHEMA},
    )
    def create(self, request: Request) -> Response:
        try:
            body: Any = msgspec.json.decode(read_body(request._request, MAX_BATCH_BYTES), type=_Plans)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise ParseError(f'The body must be JSON of the form {{"plans": [...]}}: {error}') from None
        plans = list(takewhile(len, msgspec.structs.astuple(body.plans)))
        if len(plans) > batches.MAX_PLANS:
            raise TooLarge(f"A batch is limited to {batches.MAX_PLANS:,} plans.")
        return Response(
            _state(
                batches.submit_batch(
                    workspace=caller(request).workspace, plans=plans, use_outcomes=self.uses_outcomes()
                )
            ),
            status=202,
        )

    @extend_schema(responses={200: _BATCH_SCHEMA})
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(_state(self.get_object()))

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, pk: str) -> Response:
        batches.forget_batch(self.get_object())
        return Response(status=204)


def _state(batch: EstimateBatch) -> _BatchState:
    return _BatchState(batch.id, batch.status, batches.batch_results(batch), batch.error)
