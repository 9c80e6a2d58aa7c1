"""Evidence that this process has read, kept until any trace changes."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from tracehub.core.revision import current_revision
from tracehub.estimates.evidence.tools import KnownTools
from tracehub.estimates.methods.inputs import Evidence

# Of runs and plans as they are packed. With all that is worked out from them, they take some twenty times as much.
MAX_BYTES = 8 * 2**20


@dataclass
class Meter:
    packed_bytes: int = 0


@dataclass
class EvidenceCache:
    revision: int | None = None
    meter: Meter = field(default_factory=Meter)
    evidence: dict[Hashable, Evidence] = field(default_factory=dict)
    tools: KnownTools | None = None


_cache = EvidenceCache()


def current_cache() -> EvidenceCache:
    """Call it before reading any trace: what is then read is no older than the cache's revision."""
    global _cache
    cache, revision = _cache, current_revision()
    if revision is None or revision != cache.revision or cache.meter.packed_bytes > MAX_BYTES:
        _cache = cache = EvidenceCache(revision)
    return cache
