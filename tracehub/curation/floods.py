"""Very many runs of one plan from one account in one day, which are all alike or drown out everyone else's."""

from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta

from django.db.models import Avg, Count, Exists, F, OuterRef, Q
from django.utils import timezone

from tracehub.curation.models import Doubt, Finding, Flag
from tracehub.traces.models import Trace
from tracehub.workflow.units import format_duration

FLOOD_RUNS = 500
_ALIKE = 0.1  # the runtimes' standard deviation, as a share of their mean
_DROWNING = 10  # times as many runs as all other accounts have together


def find_floods(plans: Collection[int]) -> Iterator[Doubt]:
    # The index alone answers this, and few plans pass.
    counted = Trace.objects.filter(fingerprint__in=plans).values("fingerprint").annotate(runs=Count("*"))
    common = list(counted.filter(runs__gte=FLOOD_RUNS).values_list("fingerprint", flat=True))
    since = timezone.now() - timedelta(days=1)
    today = Q(created_at__gte=since)
    shares = (
        Trace.objects.filter(fingerprint__in=common, pooled=True)
        .values_list("fingerprint", "contributor")
        .annotate(
            runs=Count("*"),
            recent=Count("pk", filter=today),
            mean=Avg("runtime_s", filter=today),
            square=Avg(F("runtime_s") * F("runtime_s"), filter=today),
        )
    )
    totals: Counter[int] = Counter()
    for plan, _, runs, *_ in shares:
        totals[plan] += runs
    for plan, account, runs, recent, mean, square in shares:
        others = totals[plan] - runs
        if recent < FLOOD_RUNS:
            continue
        if 0 < others * _DROWNING <= recent:
            cause = f"beside {others:,} from all other accounts"
        elif mean is not None and square - mean**2 <= (_ALIKE * mean) ** 2:
            cause = f"all of about {format_duration(mean)}"
        else:
            continue
        yield from _unless_known(account, plan, since, f"{recent:,} runs of one plan in a day, {cause}.")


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
