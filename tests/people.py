"""Members of a hub that runs in the test's own process, on a real database."""

import contextlib
import json

import msgspec
from django.db import connection
from django.test import Client

from tracehub.accounts.services import issue_token
from tracehub.core.claims import claim_next, drain
from tracehub.estimates.batches import answer_batch
from tracehub.estimates.models import EstimateBatch, Refresh
from tracehub.estimates.refreshes import request_refresh
from tracehub.traces.ingest import ingest
from tracehub.traces.models import Upload

PASSWORD = "a long enough password"


def work_off_queues():
    drain(Upload, ingest)
    drain(EstimateBatch, answer_batch)


@contextlib.contextmanager
def trace_queries():
    """Those that read the table of traces. Django's own log lacks the text of a prepared statement."""
    queries = []

    def record(execute, sql, *rest):
        queries.extend([sql] if "traces_trace" in sql else [])
        return execute(sql, *rest)

    with connection.execute_wrapper(record):
        yield queries


def refresh():
    """Trains in this process, and returns the finished refresh."""
    from tracehub.estimates.training.refresh import run_refresh  # loads torch, which most tests do without

    requested = request_refresh()
    run_refresh(claim_next(Refresh))
    return Refresh.objects.get(pk=requested.pk)


class Person:
    def __init__(self, member):
        self.member, self.user, self.workspace = member, member.user, member.workspace
        self.token = issue_token(member=member, name="test")
        self.api = Client(headers={"Authorization": f"Bearer {self.token}"})

    def send(self, method, route, body=None, **options):
        data = body if isinstance(body, bytes | str) else b"" if body is None else msgspec.json.encode(body)
        return self.api.generic(method, f"/api/v1/{route}", data, "application/json", **options)

    def get(self, route):
        response = self.send("GET", route)
        assert response.status_code == 200, response.content
        return response.json()

    def upload(self, *workflows, options=""):
        """Uploads dicts or `Workflow`s, lets the worker store them, and returns the upload's state."""
        lines = [each if isinstance(each, bytes) else msgspec.json.encode(each) for each in workflows]
        return self.outcome(self.send("POST", f"uploads/?{options}", b"\n".join(lines)))

    def outcome(self, response):
        assert response.status_code == 202, response.content
        work_off_queues()
        return self.get(f"uploads/{response.json()['id']}/")

    def estimate(self, plan):
        response = self.send("POST", "estimates/", plan)
        assert response.status_code == 200, response.content
        return json.loads(response.content)

    def traces(self, filters=""):
        return self.get(f"traces/?page_size=1000&{filters}")["results"]
