"""Who published the runs that were imported. Unlike other contributors, they are named."""

from collections import Counter

from msgspec import Struct

from tracehub.traces.models import PublishedRun, Trace


class Credit(Struct, frozen=True, order=True):
    lab: str
    repository: str
    url: str


def credits_of(trace: Trace) -> list[Credit]:
    rows = PublishedRun.objects.filter(trace=trace).values_list("lab", "sources")
    return sorted({Credit(lab, *source) for lab, sources in rows for source in sources})


def pool_credits() -> list[tuple[Credit, int]]:
    """Each with its number of traces."""
    rows = PublishedRun.objects.filter(trace__pooled=True).values_list("trace", "lab", "sources")
    pairs = {(pk, Credit(lab, *source)) for pk, lab, sources in rows for source in sources}
    return sorted(Counter(credit for _, credit in pairs).items())
