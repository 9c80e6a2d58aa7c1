"""Pods' usage, from the samples that Prometheus' HTTP API returns."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from tracehub.formats import documents
from tracehub.formats.files import File
from tracehub.workflow.errors import InvalidWorkflow

MEMORY, CPU, START = (
    "container_memory_working_set_bytes",
    "container_cpu_usage_seconds_total",
    "kube_pod_start_time",
)
QUERY = f'{{__name__=~"{MEMORY}|{CPU}|{START}",pod=~"NAME.*"}}[1d]'
HOW = f"give the JSON that Prometheus' /api/v1/query returns for {QUERY} beside the workflow"

# Fewer samples, or samples of less of a pod's time, say little of its peak.
_LEAST_SAMPLES, _LEAST_SHARE = 2, 0.5

_Samples = list[tuple[float, float]]


class _Series(Struct, gc=False):
    metric: dict[str, str]
    values: _Samples = []


class _Data(Struct, gc=False):
    result: list[_Series]


class _Answer(Struct, gc=False):
    data: _Data


# Prometheus writes each value as text, and promtool prints the bare list.
_DECODER = msgspec.json.Decoder(_Answer | list[_Series], strict=False)


class PodUsage(NamedTuple):
    start: float  # when the pod had a node, where that is known
    cores: float | None
    memory: float | None


class Metrics:
    def __init__(self) -> None:
        self._by_pod: dict[str, list[_Series]] = defaultdict(list)
        self.has_starts = False

    def __bool__(self) -> bool:
        return bool(self._by_pod)

    def add(self, file: File) -> None:
        """Raises `InvalidWorkflow`."""
        answer = documents.decode(file.read_bytes(), _DECODER)
        found = answer if isinstance(answer, list) else answer.data.result
        useful = [
            each
            for each in found
            if each.values and each.metric.get("__name__") in (MEMORY, CPU, START) and "pod" in each.metric
        ]
        if not useful:
            raise InvalidWorkflow(f"holds no raw samples of a pod's memory or CPU time: {HOW}")
        for series in useful:
            self._by_pod[series.metric["pod"]].append(series)
            self.has_starts |= series.metric["__name__"] == START

    def usage(
        self, names: Iterable[str], namespace: str, containers: Iterable[str], start: float, end: float
    ) -> PodUsage:
        """Of the pod with one of `names`. A name can be used again, so only its own time counts."""
        series = [
            each
            for name in names
            for each in self._by_pod.get(name, ())
            if not namespace or each.metric.get("namespace", namespace) == namespace
        ]
        starts = (value for each in series if each.metric["__name__"] == START for _, value in each.values)
        began = max((time for time in starts if start <= time <= end), default=start)

        def covering(metric: str, container: str) -> Iterator[_Samples]:
            """Two scrapers may have one container, and two exports a part of it each."""
            merged: dict[tuple, dict[float, float]] = defaultdict(dict)
            for each in series:
                labels = each.metric
                if (labels["__name__"], labels.get("container"), labels.get("cpu", "total")) == (
                    (metric, container, "total")
                ):
                    # Argo's times are cut to whole seconds.
                    merged[tuple(sorted(labels.items()))].update(
                        pair
                        for pair in each.values
                        if start <= pair[0] <= end + 1 and 0 <= pair[1] < math.inf
                    )
            for samples in (sorted(each.items()) for each in merged.values() if len(each) >= _LEAST_SAMPLES):
                span = samples[-1][0] - samples[0][0]
                if span + 2 * span / (len(samples) - 1) >= _LEAST_SHARE * (end - began):
                    yield samples

        cores = [max(map(_rate, covering(CPU, each)), default=None) for each in containers]
        peaks = [
            max((v for each in covering(MEMORY, name) for _, v in each), default=None) for name in containers
        ]
        return PodUsage(began, _total(cores), _total(peaks) or None)


def _rate(samples: _Samples) -> float:
    (first, before), (last, after) = samples[0], samples[-1]
    return max(after - before, 0) / (last - first)


def _total(amounts: list[float | None]) -> float | None:
    return round(sum(filter(None, amounts)), 4) if amounts and None not in amounts else None
