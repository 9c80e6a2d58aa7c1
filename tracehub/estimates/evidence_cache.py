"""Evidence that this process has read, kept until any trace changes."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from tracehub.core.revision import current_revision
from tracehub.estimates.methods.inputs import Evidence, Tally

MAX_BYTES = 128 * 2**20


@dataclass
class EvidenceCache:
    revision: int | None = None
    tally: Tally = field(default_factory=Tally)
    evidence: dict[Hashable, Evidence] = field(default_factory=dict)
    tools: dict[int, dict[str | None, str]] = field(default_factory=dict)  # names by workspace and pseudonym


_cache = EvidenceCache()


def current_cache() -> EvidenceCache:
    """Call it before reading any trace: what is then read is no older than the cache's revision."""
    global _cache
    cache, revision = _cache, current_revision()
    if revision is None or revision != cache.revision or cache.tally.bytes > MAX_BYTES:
        _cache = cache = EvidenceCache(revision)
    return cache
