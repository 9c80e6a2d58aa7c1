"""A hub in this process: the product's own services, on a scratch SQLite database."""

import io
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import django
import msgspec
from django.core.management import call_command

_scratch = tempfile.TemporaryDirectory(prefix="tracehub-benchmark-")
# TRACEHUB_BENCHMARK_DIR keeps the hub between runs.
os.environ["TRACEHUB_DATA_DIR"] = os.environ.get("TRACEHUB_BENCHMARK_DIR", _scratch.name)
os.environ["DJANGO_SETTINGS_MODULE"] = "tracehub.server.settings"
os.environ["DATABASE_URL"] = os.environ["CELERY_BROKER_URL"] = ""
django.setup()

from tests.real_data import DATA
from tracehub import formats
from tracehub.accounts.models import Member
from tracehub.accounts.services import create_account
from tracehub.core.claims import claim_next, drain
from tracehub.curation.contributors import set_vouched
from tracehub.estimates.answers import answer, prepare
from tracehub.estimates.evidence.matching import attach_evidence
from tracehub.estimates.methods.inputs import Query, TrainingRun
from tracehub.estimates.models import Refresh
from tracehub.estimates.refreshes import request_refresh
from tracehub.traces.changes import withdraw
from tracehub.traces.ingest import ingest
from tracehub.traces.models import Trace, Upload
from tracehub.traces.uploads import accept_upload
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.types import Workflow


def read(*paths: str | Path) -> list[Workflow]:
    """The valid workflows at these paths, which are relative to the published data."""
    return [
        item for item in formats.read_paths([DATA / path for path in paths]) if isinstance(item, Workflow)
    ]


class Hub:
    """Each `user` has a workspace of their own."""

    def __init__(self) -> None:
        call_command("migrate", verbosity=0)

    def member(self, user: str) -> Member:
        member = Member.objects.filter(user__username=user).first()
        return member or create_account(name=user, password=None, approved=True)

    def upload(
        self,
        workflows: Iterable[Workflow],
        *,
        user: str = "contributor",
        private: bool = False,
        tool_names: bool = False,
    ) -> None:
        lines = io.BytesIO(msgspec.json.Encoder().encode_lines(workflows))
        visibility = "private" if private else "shared"
        upload = accept_upload(
            member=self.member(user),
            files=[("runs.jsonl", lines)],
            visibility=visibility,
            tool_names=tool_names,
        )
        drain(Upload, ingest)
        upload.refresh_from_db()
        if upload.error:
            raise RuntimeError(upload.error)

    def withdraw(self, user: str) -> None:
        withdraw(Trace.objects.owned_by(self.member(user)))

    def vouch_for(self, user: str) -> None:
        set_vouched(actor=None, user=self.member(user).user, vouched=True)

    def withdraw_all(self) -> None:
        withdraw(Trace.objects.all())

    def refresh(self) -> Refresh:
        from tracehub.estimates.training.refresh import run_refresh  # loads torch

        request_refresh()
        refresh = claim_next(Refresh)
        assert refresh is not None
        run_refresh(refresh)
        return refresh

    def estimate(self, plans: Sequence[Workflow], *, user: str = "contributor") -> list[Estimate]:
        """Through the function that answers the API, which removes any outcomes from the plans."""
        workspace = self.member(user).workspace
        return answer(workspace, plans, [prepare(workspace, plan) for plan in plans])

    def queries(self, plans: Sequence[Workflow], *, user: str = "contributor") -> list[Query]:
        """The plans with their live evidence, to put to a model of another configuration."""
        workspace = self.member(user).workspace
        queries = [prepare(workspace, plan) for plan in plans]
        attach_evidence(workspace, queries)
        return queries

    def training_runs(self) -> Iterator[TrainingRun]:
        """What a refresh trains on."""
        for trace in Trace.objects.filter(pooled=True).iterator():
            yield TrainingRun(trace.unpack(), trace.contributor_id, trace.workspace_id)
