"""The automatic checks. A worker runs them a portion at a time; one that is killed leaves its portion owed."""

import contextlib
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain, islice
from typing import NamedTuple

import msgspec
from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef

from tracehub.core.bulk import groups_of, pages_by_pk
from tracehub.curation.flags import raise_flag
from tracehub.curation.floods import common_plans, find_floods
from tracehub.curation.impossible import impossibilities
from tracehub.curation.models import Doubt, Finding, Flag, Inspection
from tracehub.estimates.models import ClusterPlan
from tracehub.estimates.snapshots import published_snapshot
from tracehub.traces.models import Trace, unpack_body
from tracehub.workflow.units import format_duration

FAR = 20  # times beyond a cluster's 10th or 90th percentile
_SMALLEST_CLUSTER = 10
_SMALLEST_GAP_S = 300
_PORTION = 40_000
_BULK = 5000  # traces in one portion
_FLOODS_WAIT = timedelta(minutes=30)
_ROWS_AT_A_TIME = 2000
_UPLOADS_AT_A_TIME = 1000
_UPLOADS_A_QUERY = 25
_SUMMARIES = {
    Flag.Kind.IMPOSSIBLE: "Values that no real run has.",
    Flag.Kind.OUTLIER: f"Runtimes over {FAR} times beyond their cluster's usual range.",
}


class _Run(NamedTuple):
    id: uuid.UUID
    plan: int
    runtime_s: float | None
    contributor: int = 0  # known once the trace has been read


def inspect_portion() -> None:
    # If a doubted trace is withdrawn meanwhile, the portion stays owed and is seen again without it.
    with contextlib.suppress(IntegrityError):
        _inspect_new_traces()
        _sweep_pool()


def tidy_flags() -> None:
    Flag.objects.filter(~Exists(Finding.objects.filter(flag=OuterRef("pk")))).delete()


def _inspect_new_traces() -> None:
    taken: list[Inspection] = []
    ids: list[uuid.UUID] = []
    screened: list[_Run] = []
    for owed in _owed():
        taken.append(owed)
        packed = bytes(owed.trace_ids or b"")
        ids += [uuid.UUID(bytes=packed[at : at + 16]) for at in range(0, len(packed), 16)]
        screened += msgspec.msgpack.decode(owed.screened, type=list[_Run]) if owed.screened else []
        if len(ids) + len(screened) >= _PORTION:
            break
    if not taken:
        return
    runs, faults = _read_runs(ids + [run.id for run in _outliers(screened)], taken[-1].created_at.timestamp())
    doubts = [*_by_account(Flag.Kind.IMPOSSIBLE, faults), *_by_account(Flag.Kind.OUTLIER, _outliers(runs))]
    one_run = {run.plan: run.id for run in screened + runs}
    common = common_plans(set(one_run))
    # During a bulk upload, each portion would read the common plans' runs all over again.
    is_bulk = len(ids) + len(screened) - len(common) >= _BULK
    is_put_off = is_bulk and taken[-1].created_at - taken[0].created_at < _FLOODS_WAIT
    if not is_put_off:
        doubts += find_floods(common)
    with transaction.atomic():
        _raise(doubts)
        if is_put_off and common:
            # As screened runs, which keep their plan even if the trace is withdrawn meanwhile.
            stays_owed = msgspec.msgpack.encode([_Run(one_run[plan], plan, None) for plan in common])
            Inspection.objects.filter(pk=taken.pop(0).pk).update(trace_ids=b"", screened=stays_owed)
        Inspection.objects.filter(pk__in=[owed.pk for owed in taken]).delete()


def _owed() -> Iterator[Inspection]:
    pages = pages_by_pk(Inspection.objects.exclude(trace_ids=None), _UPLOADS_A_QUERY)
    return islice(chain.from_iterable(pages), _UPLOADS_AT_A_TIME)


def _read_runs(ids: list[uuid.UUID], uploaded_by: float) -> tuple[list[_Run], dict[_Run, str]]:
    """Those still in the pool, and the first impossible value of each that has one."""
    runs, faults = [], {}
    for group in groups_of(ids, _ROWS_AT_A_TIME):
        rows = Trace.objects.filter(pk__in=group, pooled=True)
        for pk, account, plan, body in rows.values_list("pk", "contributor", "fingerprint", "body").iterator(
            100
        ):
            workflow = unpack_body(body)
            runs.append(_Run(pk, plan, workflow.full_runtime_s, account))
            if fault := next(impossibilities(workflow, uploaded_by), None):
                faults[runs[-1]] = fault
    return runs, faults


def _sweep_pool() -> None:
    """A new snapshot has clusters for traces that had none when they came."""
    if not (sweep := Inspection.objects.filter(trace_ids=None).first()):
        return
    whole_runs = Trace.objects.filter(pooled=True, status="succeeded", resumed=False).order_by("pk")
    rows = whole_runs.filter(pk__gt=sweep.swept_until or uuid.UUID(int=0))
    runs = [
        _Run(*row) for row in rows.values_list("pk", "fingerprint", "runtime_s", "contributor")[:_PORTION]
    ]
    doubts = list(_by_account(Flag.Kind.OUTLIER, _outliers(runs)))
    with transaction.atomic():
        _raise(doubts)
        if len(runs) < _PORTION:
            sweep.delete()
        else:
            Inspection.objects.filter(pk=sweep.pk).update(swept_until=runs[-1].id)


def _outliers(runs: list[_Run]) -> dict[_Run, str]:
    if not (snapshot := published_snapshot()):
        return {}
    usual: dict[int, tuple[float, float]] = {}
    for plans in groups_of({run.plan for run in runs}, _ROWS_AT_A_TIME):
        # Filtering on the snapshot in SQL would tempt the planner to walk all its clusters.
        rows = ClusterPlan.objects.filter(
            fingerprint__in=plans, cluster__size__gte=_SMALLEST_CLUSTER
        ).values_list("fingerprint", "cluster__snapshot", "cluster__p10_runtime_s", "cluster__p90_runtime_s")
        usual |= {plan: (low or 0, high) for plan, its, low, high in rows if its == snapshot.pk and high}
    return {
        run: f"It took {format_duration(run.runtime_s)}; its cluster takes "
        + " to ".join(map(format_duration, usual[run.plan]))
        for run in runs
        if run.plan in usual and run.runtime_s is not None and _is_far(run.runtime_s, *usual[run.plan])
    }


def _is_far(runtime_s: float, low: float, high: float) -> bool:
    return not min(low / FAR, low - _SMALLEST_GAP_S) <= runtime_s <= max(high * FAR, high + _SMALLEST_GAP_S)


def _by_account(kind: Flag.Kind, details: dict[_Run, str]) -> Iterator[Doubt]:
    """Leaves out the traces that were flagged for this before."""
    seen: set[uuid.UUID] = set()
    for group in groups_of((run.id for run in details), _ROWS_AT_A_TIME):
        seen.update(Finding.objects.filter(trace__in=group, flag__kind=kind).values_list("trace", flat=True))
    accounts: dict[int, dict[uuid.UUID, str]] = defaultdict(dict)
    for run, detail in details.items():
        if run.id not in seen:
            accounts[run.contributor][run.id] = detail
    return (Doubt(kind, account, "", _SUMMARIES[kind], traces) for account, traces in accounts.items())


def _raise(doubts: Iterable[Doubt]) -> None:
    for doubt in doubts:
        raise_flag(doubt)
