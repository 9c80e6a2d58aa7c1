"""Answers of Airflow's REST API, of our own making, with the fields that TraceHub reads."""

import json
from datetime import UTC, datetime

START = 1_750_000_000
EDGES = {"extract": ["transform"], "transform": ["load"], "load": []}
POD = (
    "{'pod_override': {'api_version': 'v1',\n 'spec': {'containers': [{'image': 'IMAGE',\n 'name': 'base',\n"
    " 'resources': {'limits': {'cpu': 2, 'memory': '8Gi'},\n 'requests': {'cpu': '500m'}}}]}}}"
)


def at(seconds):
    return None if seconds is None else datetime.fromtimestamp(START + seconds, UTC).isoformat()


def instance(task_id, start, end, state="success", **fields):
    usual = {"dag_id": "etl", "dag_run_id": "r1", "map_index": -1, "try_number": 1, "executor_config": "{}"}
    return usual | {"task_id": task_id, "state": state, "start_date": at(start), "end_date": at(end)} | fields


def instances(**fields):
    return [
        instance("extract", 5, 65, **fields),
        *(instance("transform", 70, 100 + 10 * n, map_index=n, **fields) for n in range(3)),
        instance("load", 130, 150, **fields),
    ]


def run(start=0, end=152, state="success", **fields):
    usual = {"dag_id": "etl", "dag_run_id": "r1"}
    return usual | {"state": state, "start_date": at(start), "end_date": at(end)} | fields


def page(kind, entries, total=None, **fields):
    return json.dumps({kind: entries, "total_entries": total or len(entries)} | fields)


def tasks(edges=EDGES, **timeouts):
    listed = [
        {
            "task_id": name,
            "downstream_task_ids": children,
            "execution_timeout": {"days": 0, "seconds": timeouts[name]} if name in timeouts else None,
        }
        for name, children in edges.items()
    ]
    return page("tasks", listed)


def folder(listed=None, its_run=None, its_tasks=None):
    return {
        "etl/instances.json": page("task_instances", listed or instances()),
        "etl/runs.json": page("dag_runs", [its_run or run()]),
        "etl/tasks.json": its_tasks or tasks(),
    }


def as_the_command_lists(entries, logical_date=""):
    return [
        {"dag_id": each["dag_id"], "logical_date": logical_date}
        | {name: each[name] or "" for name in ("task_id", "state", "start_date", "end_date")}
        | {"map_index": str(each["map_index"]) if each["map_index"] >= 0 else ""}
        for each in entries
    ]


def table(rows, width=40):
    """As the command prints it, with wide cells folded."""
    lines = [" | ".join(rows[0]), "=====+====="]
    for row in rows:
        for cut in range(0, max(map(len, row.values())), width):
            lines.append(" | ".join(cell[cut : cut + width].ljust(width) for cell in row.values()))
    return "\n".join(lines) + "\n"


GRAPH = """digraph etl {
\tgraph [label=etl labelloc=t rankdir=LR]
\textract [color="#000000" label=extract shape=rectangle style="filled,rounded"]
\tsubgraph cluster_g {
\t\tcolor="#000000" label=g shape=rectangle style=filled
\t\t"g.upstream_join_id" [height=0.2 label="" shape=circle style="filled,rounded" width=0.2]
\t\ttransform [color="#000000" label=transform shape=rectangle style="filled,rounded"]
\t}
\tload [color="#000000" label=load shape=rectangle style="filled,rounded"]
\textract -> "g.upstream_join_id"
\t"g.upstream_join_id" -> transform
\ttransform -> load [label="then"]
}
"""
