"""An application's executors, and the settings that shaped them."""

import re
from dataclasses import dataclass, field

from tracehub.formats.spark.events import ExecutorAdded, ExecutorRemoved, JobProperties, Properties, Rdd
from tracehub.workflow.executors import ClusterManager, Executors
from tracehub.workflow.limits import MAX_INSTANCES
from tracehub.workflow.units import GIB, MIB

_SIZE = re.compile(r"(\d{1,15})(?:([kmgt])b?|(b))?").fullmatch
_NUMBER = re.compile(r"\d{0,10}\.?\d{1,9}").fullmatch
_is_container_kill = re.compile(
    r"OOMKilled|(exceeding|beyond).{0,20} memory|exit (code|status)\D{0,5}137\b", re.IGNORECASE
).search
# The RDDs and SQL operators that hand their rows to another program.
_starts_subprocess = re.compile(
    r"^(?:Python|Piped|Pairwise|R)RDD$|Eval(?:Python|Arrow)|In(?:Pandas|Arrow|R\b|RWith)|ScriptTransform|(?:Aggregate|Window)Python"
).search
# By how the master's address starts or, where that is redacted, the application's id.
_MANAGERS: tuple[tuple[ClusterManager, tuple[str, ...], str], ...] = (
    ("yarn", ("yarn",), "application_"),
    ("kubernetes", ("k8s:",), "spark-"),
    ("standalone", ("spark:", "local-cluster"), "app-"),
    ("local", ("local",), "local-"),
)
# Spark's defaults.
_MEMORY, _LEAST_OVERHEAD, _OVERHEAD_FACTOR, _FRACTION, _PARTITIONS = GIB, 384 * MIB, 0.1, 0.6, 200
_ADAPTIVE_SINCE = 3, 2


@dataclass
class ExecutorAllocation:
    """Times are Unix milliseconds."""

    settings: Properties | None = None
    version: str = ""
    hosts: set[str] = field(default_factory=set)
    is_databricks: bool = False
    _query: JobProperties | None = None  # of the last SQL job, with what its session had set
    _alive: dict[str | int, float | None] = field(default_factory=dict)
    _kinds: set[tuple[float | None, int]] = field(default_factory=set)
    _most: int = 0
    _held_ms: float = 0
    _killed: int = 0
    _subprocesses: bool = False
    _caches: bool = False

    def add(self, event: ExecutorAdded) -> None:
        info = event.executor_info
        self.hosts.add(info.host)
        self._kinds.add((info.total_cores, info.resource_profile_id))
        self._alive.setdefault(event.executor_id, event.timestamp)
        self._most = max(self._most, len(self._alive))

    def remove(self, event: ExecutorRemoved) -> None:
        if event.executor_id in self._alive:
            self._held_ms += _between(self._alive.pop(event.executor_id), event.timestamp)
            self._killed += _is_container_kill(event.removed_reason or "") is not None

    def add_job(self, properties: JobProperties | None) -> None:
        if properties and properties.query_id is not None:
            self._query = properties

    def add_rdds(self, rdds: list[Rdd]) -> None:
        for rdd in rdds:
            self._subprocesses |= any(_starts_subprocess(text or "") for text in (rdd.name, rdd.scope))
            self._caches |= bool(rdd.storage_level and rdd.storage_level.use_memory)

    def to_executors(self, app_id: str, end: float | None, *, heap_peak: float) -> Executors | None:
        cores, profile = next(iter(self._kinds), (None, 0))
        if not any(cores for cores, _ in self._kinds):
            return None
        settings, manager = self.settings or Properties(), self._manager(app_id)
        is_uniform = len(self._kinds) == 1 and not profile
        memory = None
        if self.settings and is_uniform and manager != "local":
            memory = _bytes(settings.memory, _MEMORY)
            # A variable of the environment may have set it instead.
            memory = memory if memory and heap_peak <= memory else None
        fraction = number(settings.memory_fraction) or _FRACTION
        held_ms = self._held_ms + sum(_between(added, end) for added in self._alive.values())
        return Executors(
            count=self._most,
            cores=cores if is_uniform else None,
            memory=memory,
            memory_overhead=_overhead(settings, memory, manager) if memory else None,
            memory_off_heap=_off_heap(settings) if memory else None,
            memory_fraction=min(max(fraction, 0.01), 1) if memory else None,
            requested_count=_requested_count(settings, manager, cores),
            dynamic=_is_true(settings.dynamic),
            manager=manager,
            subprocesses=self._subprocesses,
            caches=self._caches,
            shuffle_partitions=self._partitions(settings),
            adaptive=self._is_adaptive(settings),
            held_s=held_ms / 1e3 if end and held_ms else None,
            killed=self._killed,
        )

    def _manager(self, app_id: str) -> ClusterManager | None:
        master = _text(self.settings and self.settings.master)
        found = [name for name, starts, _ in _MANAGERS if master.startswith(starts)]
        found += [name for name, _, start in _MANAGERS if app_id.startswith(start)]
        return "databricks" if self.is_databricks else next(iter(found), None)

    def _partitions(self, settings: Properties) -> int | None:
        """Only SQL and DataFrames follow the setting."""
        if self._query is None:
            return None
        return _count(number(self._query.partitions or settings.partitions or _PARTITIONS))

    def _is_adaptive(self, settings: Properties) -> bool:
        if (query := self._query) is None:
            return False
        by_default = tuple(map(int, re.findall(r"\d{1,4}", self.version)[:2])) >= _ADAPTIVE_SINCE
        return _is_true(query.adaptive, settings.adaptive, by_default) and _is_true(
            query.coalescing, settings.coalescing, True
        )


def _between(start: float | None, end: float | None) -> float:
    return max(end - start, 0) if start and end else 0


def _text(setting: object) -> str:
    return "" if setting is None else str(setting).strip().lower()


def _is_true(*settings: object) -> bool:
    """By the first that is set."""
    return next(filter(None, map(_text, settings)), "") == "true"


def number(setting: object) -> float | None:
    return float(text) if _NUMBER(text := _text(setting)) else None


def _count(value: float | None) -> int | None:
    return int(value) if value and 1 <= value <= MAX_INSTANCES else None


def _bytes(setting: object, default: float | None = None, bare_unit: str = "m") -> float | None:
    if setting is None:
        return default
    size = _SIZE(_text(setting))
    amount = size and int(size[1]) * 1024 ** "bkmgt".index(size[2] or size[3] or bare_unit)
    return amount if amount is not None and amount <= GIB * MIB else None


def _overhead(settings: Properties, memory: float, manager: ClusterManager | None) -> float | None:
    if manager not in ("yarn", "kubernetes"):
        return None
    on_kubernetes = number(settings.kubernetes_overhead_factor) if manager == "kubernetes" else None
    factor = min(number(settings.overhead_factor) or on_kubernetes or _OVERHEAD_FACTOR, 100)
    least = _bytes(settings.least_overhead) or _LEAST_OVERHEAD
    return _bytes(settings.overhead or settings.yarn_overhead) or max(factor * memory // MIB * MIB, least)


def _off_heap(settings: Properties) -> float | None:
    managed = _bytes(settings.off_heap_size, bare_unit="b") if _is_true(settings.off_heap) else None
    return (managed or 0) + (_bytes(settings.python_memory) or 0) or None


def _requested_count(settings: Properties, manager: ClusterManager | None, cores: float | None) -> int | None:
    if manager == "standalone":
        return _count((number(settings.most_cores) or 0) // max(cores or 1, 1))
    return _count(number(settings.instances))
