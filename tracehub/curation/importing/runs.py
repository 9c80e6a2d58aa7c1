"""A listed run, from its files to traces of its lab's account."""

import re
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any

from django.contrib.auth.hashers import make_password
from django.db import transaction

from tracehub import formats
from tracehub.accounts import audit
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Member, User
from tracehub.accounts.workspaces import first_membership
from tracehub.curation.contributors import set_vouched
from tracehub.curation.importing.downloading import download
from tracehub.curation.importing.listing import ListedRun
from tracehub.formats.limits import HUB_LIMITS
from tracehub.formats.sources import from_paths
from tracehub.traces.models import PublishedRun, Upload, Visibility
from tracehub.traces.storing import store
from tracehub.workflow.checks import check_metadata
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.metadata import with_typed
from tracehub.workflow.problems import Problem
from tracehub.workflow.shared_names import with_names
from tracehub.workflow.types import Workflow

# nf-core's template calls a pipeline's outermost workflow so.
_NF_CORE = re.compile(r"NFCORE_([A-Z0-9]{1,50}):")


def import_run(listed: ListedRun, *, mirror: str) -> bool:
    """Whether it added to the pool. A run that was imported before, and perhaps deleted since, is not downloaded.

    Raises `Refused`, and then stores nothing.
    """
    listed.check()
    if PublishedRun.objects.filter(lab=listed.lab, digest=listed.digest).exists():
        return False
    return _store(listed, [_named(run, listed.workflow) for run in _read(listed, mirror)])


def _read(listed: ListedRun, mirror: str) -> list[Workflow]:
    with tempfile.TemporaryDirectory() as folder:
        paths: list[Path] = []
        for number, file in enumerate(listed.files):
            # The readers pair a run's files by the ends of their names.
            name = re.sub(r"[^\w.-]", "_", PurePosixPath(file.file.partition("?")[0]).name, flags=re.ASCII)
            paths.append(Path(folder, f"{number}_{name[-100:]}"))
            try:
                download(file.address(mirror), paths[-1], sha256=file.sha256)
            except Refused as refusal:
                raise Refused(f"{name}: {refusal}") from None
        found = list(formats.read(from_paths(paths), limits=HUB_LIMITS))
    faults = [each for each in found if isinstance(each, Problem) and each.kind in ("invalid", "unreadable")]
    runs = [each for each in found if isinstance(each, Workflow) and each.has_outcome]
    if not runs:
        raise Refused(faults[0].cause if faults else "its files hold no measured run")
    return runs


def _named(run: Workflow, name: str) -> Workflow:
    """By the list, or else by its report, or else by its processes."""
    run = with_names(run)
    if not name and "workflow" not in run.metadata and (found := _NF_CORE.match(run.tasks[0].id)):
        name = f"nf-core/{found[1].lower()}"
    run = with_typed(run, {"workflow": name}) if name else run
    try:
        check_metadata(run.metadata, stored=True)
    except InvalidWorkflow as fault:
        raise Refused(str(fault)) from None
    return run


@transaction.atomic
def _store(listed: ListedRun, runs: list[Workflow]) -> bool:
    member = _account(listed.lab)
    keyed = member.workspace.pseudonymizer
    anonymized = [keyed.anonymize(run, keep_tools=True) for run in runs]
    # It only carries the options: no worker need be running.
    upload = Upload(
        workspace=member.workspace, contributor=member.user, visibility=Visibility.SHARED, tool_names=True
    )
    stored = store(upload, [(keyed.run_key(run), run) for run in anonymized])
    if stored.faults:
        raise Refused(stored.faults[0])
    sources = list(dict.fromkeys(file.credit() for file in listed.files))
    PublishedRun.objects.bulk_create(
        PublishedRun(
            contributor=member.user, trace_id=pk, lab=listed.lab, digest=listed.digest, sources=sources
        )
        for pk in stored.trace_ids or list[Any]([None])
    )
    if stored.accepted:
        audit.record(None, "import run", listed)
    return bool(stored.accepted)


def _account(lab: str) -> Member:
    """Only a new one is vouched for, so what staff decided since stands."""
    # A name with spaces is one that nobody can choose.
    name = f"published by {lab}"
    user, is_new = User.objects.select_for_update().get_or_create(
        username=name,
        is_imported=True,
        defaults={"standing": User.Standing.APPROVED, "password": make_password(None)},
    )
    if is_new:
        set_vouched(actor=None, user=user, vouched=True)
    return first_membership(user)
