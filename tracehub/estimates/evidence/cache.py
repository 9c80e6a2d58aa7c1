"""Evidence that this process has read, kept until any trace changes."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import chain

from msgspec import msgpack

from tracehub.core.revision import current_revision
from tracehub.estimates.evidence.tools import KnownTools
from tracehub.estimates.methods.inputs import Evidence
from tracehub.estimates.methods.observations import teaches_tasks
from tracehub.estimates.methods.pooling import by_account
from tracehub.workflow.types import Workflow

# Of runs and plans as they are packed. With all that is worked out from them, they take some twenty times as much.
MAX_BYTES = 8 * 2**20
_OF_A_LONE_PLAN = (
    3  # times as much, so that a very large run which is being followed is not worked out at each update
)
_BYTES_OF_A_HISTORY = 2000  # on that scale: one account's, of one task, with its fits and forecasts


@dataclass
class CacheSize:
    packed_bytes: int = 0


@dataclass
class EvidenceCache:
    revision: int | None = None
    meter: CacheSize = field(default_factory=CacheSize)
    evidence: dict[Hashable, Evidence] = field(default_factory=dict)
    tools: KnownTools | None = None

    def keep(self, identity: Hashable, evidence: Evidence, plan: Workflow) -> None:
        """Unless it is empty, or would fill the cache by itself."""
        if not evidence:
            return
        others = () if evidence.own else by_account([*evidence.shared, *evidence.with_tools])
        runs = chain(evidence.own, evidence.own_partial, evidence.shared, evidence.with_tools)
        histories = len(plan.tasks) * max(len(others), 1) * any(teaches_tasks(run, plan) for run in runs)
        size = len(msgpack.encode(plan)) + _BYTES_OF_A_HISTORY * histories
        if size <= MAX_BYTES:
            self.evidence[identity] = evidence
            self.meter.packed_bytes += size


_cache = EvidenceCache()


def current_cache() -> EvidenceCache:
    """Call it before reading any trace: what is then read is no older than the cache's revision."""
    global _cache
    cache, revision = _cache, current_revision()
    most = MAX_BYTES * (_OF_A_LONE_PLAN if len(cache.evidence) == 1 else 1)
    if revision is None or revision != cache.revision or cache.meter.packed_bytes > most:
        _cache = cache = EvidenceCache(revision)
    return cache
