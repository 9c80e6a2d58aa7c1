"""Routes for workflows that are given by name."""

import msgspec
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import ParseError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from tracehub.accounts.access import AccountThrottle, caller
from tracehub.accounts.large_requests import LARGE_BYTES
from tracehub.accounts.models import Scope
from tracehub.core.bodies import read_body
from tracehub.core.openapi import struct_schema
from tracehub.estimates.by_name import estimate_workflow
from tracehub.estimates.known_workflows import known_workflows
from tracehub.workflow.by_name import KnownWorkflow, WorkflowEstimate, WorkflowRequest

_LIST_SCHEMA = {
    "type": "object",
    "properties": {"results": {"type": "array", "items": struct_schema(KnownWorkflow)}},
}


class KnownWorkflowsView(APIView):
    """The workflows that you can ask about by name."""

    @extend_schema(operation_id="workflows_list", responses={200: _LIST_SCHEMA})
    def get(self, request: Request) -> Response:
        return Response({"results": known_workflows(caller(request))})


class WorkflowEstimateView(APIView):
    """The estimate of a workflow's next run, with a plan from its stored runs."""

    write_scopes = [Scope.READ]
    throttle_classes = [AccountThrottle]
    rate = "estimate"

    @extend_schema(
        request={"application/json": struct_schema(WorkflowRequest)},
        responses={200: struct_schema(WorkflowEstimate)},
    )
    def post(self, request: Request) -> Response:
        try:
            asked = msgspec.json.decode(read_body(request._request, LARGE_BYTES), type=WorkflowRequest)
        except (msgspec.DecodeError, ValueError) as error:
            raise ParseError(
                f'The body must be JSON of the form {{"metadata": {{"workflow": ...}}}}: {error}'
            ) from None
        return Response(estimate_workflow(member=caller(request), request=asked))
