"""Very many runs of one plan from one account in one day, which are all alike or drown out everyone else's."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from django.db.models import Count, Exists, OuterRef, Q
from django.utils import timezone

from tracehub.core.bulk import groups_of
from tracehub.curation.models import Doubt, Finding, Flag
from tracehub.traces.models import Trace
from tracehub.workflow.units import format_duration

FLOOD_RUNS = 500
_ALIKE = 0.1  # how far the 90th percentile of the runtimes may lie above the 10th
_DROWNING = 10  # times as many runs as all other accounts have together
_PLANS_AT_A_TIME = 2000

# Spares counting a plan's runs again and again. One that has become rare since is examined in vain.
_seen_common: set[int] = set()


def common_plans(plans: set[int]) -> set[int]:
    """The few that have enough runs to hold a flood. The index alone answers this."""
    for group in groups_of(plans - _seen_common, _PLANS_AT_A_TIME):
        counted = Trace.objects.filter(fingerprint__in=group).values("fingerprint").annotate(runs=Count("*"))
        _seen_common.update(counted.filter(runs__gte=FLOOD_RUNS).values_list("fingerprint", flat=True))
    return plans & _seen_common


def find_floods(plans: Iterable[int]) -> Iterator[Doubt]:
    """Reads every run of each plan."""
    since = timezone.now() - timedelta(days=1)
    for plan in plans:
        totals: Counter[int] = Counter()
        recent: dict[int, list[float | None]] = defaultdict(list)
        rows = Trace.objects.filter(fingerprint=plan, pooled=True).annotate(
            is_recent=Q(created_at__gte=since)
        )
        for account, runtime_s, is_recent in rows.values_list("contributor", "runtime_s", "is_recent"):
            totals[account] += 1
            if is_recent:
                recent[account].append(runtime_s)
        for account, runtimes in recent.items():
            if len(runtimes) >= FLOOD_RUNS and (cause := _cause(runtimes, totals.total() - totals[account])):
                summary = f"{len(runtimes):,} runs of one plan in a day, {cause}."
                yield from _unless_known(account, plan, since, summary)


def _cause(runtimes: list[float | None], others: int) -> str | None:
    if 0 < others * _DROWNING <= len(runtimes):
        return f"beside {others:,} from all other accounts"
    known = [runtime for runtime in runtimes if runtime is not None]
    if len(known) < FLOOD_RUNS:
        return None
    # Percentiles, so that a few odd runs cannot hide the rest.
    low, *_, high = statistics.quantiles(known, n=10)
    return f"nearly all of about {format_duration(low)}" if high <= (1 + _ALIKE) * low else None


def _unless_known(account: int, plan: int, since: datetime, summary: str) -> Iterator[Doubt]:
    """After a dismissal it takes a whole new flood to raise another flag."""
    flagged = Exists(Finding.objects.filter(trace=OuterRef("pk"), flag__kind=Flag.Kind.FLOOD))
    rows = Trace.objects.filter(~flagged, fingerprint=plan, pooled=True, created_at__gte=since)
    new = {pk: "" for pk, contributor in rows.values_list("pk", "contributor") if contributor == account}
    open_flag = Flag.objects.filter(
        contributor=account, kind=Flag.Kind.FLOOD, subject=str(plan), status=Flag.Status.OPEN
    )
    if len(new) >= FLOOD_RUNS or (new and open_flag.exists()):
        yield Doubt(Flag.Kind.FLOOD, account, str(plan), summary, new)
