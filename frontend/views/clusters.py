from collections.abc import Iterable

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from frontend.charts.cluster_map import cluster_map
from frontend.charts.runtimes import histogram, trend
from frontend.labels import task_labels
from frontend.members import member_page
from frontend.task_views import usage_dag
from tracehub.accounts.models import Member
from tracehub.estimates import neighbours
from tracehub.estimates.cluster_runs import cluster_traces, with_live_figures
from tracehub.estimates.models import Cluster
from tracehub.estimates.snapshots import published_snapshot
from tracehub.exports.critical_path import critical_path
from tracehub.traces.serializers import summarize, workflow_for

_MAPPED = 400
_PAGE_SIZE = 30
_COLOURS = 6
_ENGINES = 12
_LISTED_RUNS = 50


@require_safe
@member_page
def clusters(request: HttpRequest, member: Member) -> HttpResponse:
    if not (snapshot := published_snapshot()):
        return render(request, "frontend/clusters.html")
    colours = {
        engine: f"series-{min(rank, _COLOURS - 1)}" for rank, engine in enumerate(_by_size(snapshot.engines))
    }
    rows = snapshot.clusters.select_related("label").order_by("-size", "number")
    if (engine := request.GET.get("engine")) in colours:
        rows = rows.filter(engine=engine)
    page = Paginator(rows, _PAGE_SIZE).get_page(request.GET.get("page"))
    listed = {cluster.pk: cluster for cluster in with_live_figures(page)}
    mapped = [listed.get(cluster.pk, cluster) for cluster in rows[:_MAPPED]]
    context = {
        "snapshot": snapshot,
        "engine": engine if engine in colours else None,
        "colours": list(colours.items())[:_ENGINES],
        "map": cluster_map(_largest_first(mapped), colours) if mapped else None,
        "mapped": len(mapped),
        "page": page,
        "listed": _largest_first(listed.values()),
    }
    return render(request, "frontend/clusters.html", context)


@require_safe
@member_page
def cluster(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    if not (cluster := neighbours.published_cluster(number)):
        raise Http404
    runs = neighbours.cluster_runtimes(cluster)
    page = Paginator(cluster_traces(cluster), _LISTED_RUNS).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "cluster": cluster,
        "sampled": len(runs),
        "histogram": histogram([seconds for _, seconds in runs]),
        "trend": trend([(day, seconds) for day, seconds in runs if day]),
        "traces": [summarize(trace, member) for trace in page],
    }
    if typical := neighbours.typical_trace(cluster):
        workflow = workflow_for(typical, member)
        dag = usage_dag(workflow, task_labels(workflow), critical_path(workflow), linked=False)
        context |= {"typical": summarize(typical, member), "dag": dag}
    return render(request, "frontend/cluster.html", context)


def _largest_first(clusters: Iterable[Cluster]) -> list[Cluster]:
    return sorted(clusters, key=lambda cluster: -cluster.size)


def _by_size(engines: dict[str, int]) -> list[str]:
    """PostgreSQL keeps no order in JSON."""
    return sorted(engines, key=lambda engine: -engines[engine])
