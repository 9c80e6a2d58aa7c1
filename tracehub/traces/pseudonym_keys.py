"""Recognizing a run that a workspace has under another pseudonym key, where its id is no help."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
from django.db.models import Q, QuerySet

from tracehub.accounts.models import Workspace
from tracehub.traces.models import KeyInUse, Trace, WithdrawnRun
from tracehub.workflow.fingerprints import plan_fingerprint
from tracehub.workflow.pseudonyms import Pseudonymizer
from tracehub.workflow.types import Workflow

_BODIES_AT_A_TIME = 50


class Facts(NamedTuple):
    """The columns of a trace that do not depend on its pseudonyms."""

    engine: str
    status: str
    started_at: float | None
    runtime_s: float | None
    task_count: int
    fingerprint: int

    @classmethod
    def of(cls, run: Workflow) -> "Facts":
        return cls(
            run.engine, run.status, run.start_time, run.runtime_s, len(run.tasks), plan_fingerprint(run)
        )

    def hashed(self, keyed: Pseudonymizer) -> tuple[str, str]:
        """Keyed hashes of how the run began and how it ended. Each is empty where that is unknown."""
        runtime = "" if self.runtime_s is None else f"{self.runtime_s:.3f}"
        end = "" if self.status == "running" else keyed.pseudonym("end", f"{self.fingerprint} {runtime}")
        if self.started_at is None:
            return end if runtime else "", end
        # A plan grows while its run lasts. It tells apart only lone jobs, of which many start in one second.
        plan = self.fingerprint if self.task_count == 1 else ""
        return keyed.pseudonym("start", f"{self.engine} {self.started_at:.3f} {plan}"), end


class Ids(msgspec.Struct):
    pseudonym_key_id: str = ""
    run_id: str | None = None


_decode_ids = msgspec.msgpack.Decoder(Ids).decode


def keys_and_facts(traces: QuerySet[Trace], *columns: str) -> Iterator[tuple[Ids, Facts, list]]:
    """Each trace's ids, its facts and its further `columns`."""
    for body, *row in traces.values_list("body", *Facts._fields, *columns).iterator(_BODIES_AT_A_TIME):
        try:
            ids = _decode_ids(body)
        except msgspec.DecodeError:  # a trace of a newer format can still be withdrawn
            ids = Ids()
        yield ids, Facts(*row[: len(Facts._fields)]), row[len(Facts._fields) :]


def keys_in_use(workspace: Workspace) -> set[str]:
    return set(KeyInUse.objects.filter(workspace=workspace).values_list("key_id", flat=True))


def under_another_key(workspace: Workspace, runs: Mapping[str, Workflow]) -> set[str]:
    """The keys of those `runs` that the workspace has stored, or withdrawn, under another pseudonym key."""
    in_use, keyed = keys_in_use(workspace), workspace.pseudonymizer
    facts = {
        key: Facts.of(run) for key, run in runs.items() if len(in_use) > (run.pseudonym_key_id in in_use)
    }
    hashes = {key: hashed for key, each in facts.items() if (hashed := each.hashed(keyed))[0]}
    if not hashes:
        return set()
    withdrawn = WithdrawnRun.objects.filter(
        workspace=workspace, began__in=[began for began, _ in hashes.values()]
    )
    stored = keys_and_facts(alike(workspace, facts.values()))
    earlier = defaultdict(list)
    for key_id, began, ended in (
        *withdrawn.values_list("key_id", "began", "ended"),
        *((ids.pseudonym_key_id, *its.hashed(keyed)) for ids, its, _ in stored),
    ):
        earlier[began].append((key_id, ended))
    return {
        key
        for key, (began, ended) in hashes.items()
        for key_id, its_end in earlier[began]
        if key_id != runs[key].pseudonym_key_id and (ended == its_end or not ended or not its_end)
    }


def alike(workspace: Workspace, runs: Collection[Facts]) -> QuerySet[Trace]:
    starts = {run.started_at for run in runs if run.started_at is not None}
    days = {datetime.fromtimestamp(start, UTC).date() for start in starts}
    undated = [run for run in runs if run.started_at is None and run.runtime_s is not None]
    by_end = Q(
        runtime_s__in={run.runtime_s for run in undated}, fingerprint__in={run.fingerprint for run in undated}
    )
    return Trace.objects.filter(Q(started_on__in=days, started_at__in=starts) | by_end, workspace=workspace)
