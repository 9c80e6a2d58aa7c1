"""The clusters on a flat map of the embedding."""

import math
from collections.abc import Mapping, Sequence

from django.urls import reverse
from django.utils.safestring import SafeString

from frontend.charts.svg import chart, percent, tag, tooltip
from tracehub.estimates.models import Cluster
from tracehub.workflow.units import format_duration

_HEIGHT = 440
_LEAST_RADIUS, _MOST_RADIUS = 4, 22
_NAMED = 10


def cluster_map(clusters: Sequence[Cluster], colours: Mapping[str, str]) -> SafeString:
    """`clusters` come largest first, so that small ones lie on top. `colours` has each engine's CSS class."""
    xs, ys = _shares([cluster.x for cluster in clusters]), _shares([cluster.y for cluster in clusters])
    dots, names = [], []
    named: list[tuple[float, float]] = []
    for cluster, x, share in zip(clusters, xs, ys, strict=True):
        radius = max(_LEAST_RADIUS, _MOST_RADIUS * math.sqrt(cluster.size / max(1, clusters[0].size)))
        y = 44 + (1 - share) * (_HEIGHT - 72)
        words = f"{cluster}: {cluster.size:,} runs, median {format_duration(cluster.median_runtime_s)}"
        if not hasattr(cluster, "whole_runs"):
            words += ", when the models were trained"
        dot = tag("circle", f"dot {colours[cluster.engine]}", tooltip(words), cx=percent(x), cy=y, r=radius)
        dots.append(tag("a", "", dot, href=reverse("cluster", args=[cluster.number]), tabindex=-1))
        has_room = all(abs(x - other_x) > 0.2 or abs(y - other_y) > 34 for other_x, other_y in named)
        if has_room and (cluster.label or len(named) < _NAMED):
            named.append((x, y))
            anchor = "start" if x < 0.05 else "end" if x > 0.95 else ""
            names.append(tag("text", f"halo {anchor}", str(cluster)[:24], x=percent(x), y=y - radius - 5))
    return chart(f"A map of {len(clusters):,} clusters", _HEIGHT, *dots, *names, css="map")


def _shares(values: Sequence[float]) -> list[float]:
    low, high = min(values), max(values)
    return [(value - low) / (high - low) if high > low else 0.5 for value in values]
