"""A filtered set of traces as a file, streamed so that memory stays flat."""

from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from frontend.forms.trace_list import ListFilter
from frontend.members import member_page
from tracehub.accounts.models import Member
from tracehub.exports.spreadsheet import csv_lines
from tracehub.traces.listing import each_trace
from tracehub.traces.models import TraceQuerySet
from tracehub.traces.serializers import TraceSummary, export_for, summarize

_COLUMNS = ("id", "mine", "visibility", "engine", "status", "started_at", "runtime_s", "tasks", "plan")
_METADATA_COLUMNS = ("workflow", "input_bytes", "machine_type", "machine_count")


@require_safe
@member_page
def traces_as_json_lines(request: HttpRequest, member: Member) -> StreamingHttpResponse:
    return json_lines(_matching(request, member), member)


@require_safe
@member_page
def traces_as_csv(request: HttpRequest, member: Member) -> StreamingHttpResponse:
    traces = each_trace(_matching(request, member).without_tasks())
    rows = (_row(summarize(trace, member)) for trace in traces)
    lines = csv_lines([*_COLUMNS, *_METADATA_COLUMNS, "other_metadata", "tags"], rows)
    return StreamingHttpResponse(lines, content_type="text/csv", headers=_saved_as("traces.csv"))


def json_lines(traces: TraceQuerySet, member: Member) -> StreamingHttpResponse:
    lines = (msgspec.json.encode(export_for(trace, member)) + b"\n" for trace in each_trace(traces))
    return StreamingHttpResponse(lines, content_type="application/jsonl", headers=_saved_as("traces.jsonl"))


def attachment(content: str | bytes, filename: str, content_type: str) -> HttpResponse:
    return HttpResponse(content, content_type=f"{content_type}; charset=utf-8", headers=_saved_as(filename))


def _saved_as(filename: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(True, filename) or ""}


def _matching(request: HttpRequest, member: Member) -> TraceQuerySet:
    chosen = ListFilter(request.GET, member)
    if not chosen.is_valid():
        raise BadRequest("The filter cannot be read")
    return chosen.matching


def _row(trace: TraceSummary) -> Iterable[object]:
    start = None if trace.started_at is None else datetime.fromtimestamp(trace.started_at, UTC)
    others = {key: value for key, value in trace.metadata.items() if key not in _METADATA_COLUMNS}
    return (
        *(str(trace.id), "yes" if trace.mine else "no", trace.visibility, trace.engine, trace.status),
        start and (start.isoformat(timespec="seconds") if trace.mine else start.date().isoformat()),
        *(trace.runtime_s, trace.task_count, trace.fingerprint),
        *map(trace.metadata.get, _METADATA_COLUMNS),
        msgspec.json.encode(others).decode() if others else None,
        ", ".join(trace.tags),
    )
