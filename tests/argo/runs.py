"""Synthetic manifests, runs and metrics, with nodes and pods named as Argo's controller names them."""

import json
from copy import deepcopy
from datetime import UTC, datetime

import yaml

from tests.formats.inputs import read_files
from tracehub.formats.argo.metrics import CPU, MEMORY, START
from tracehub.workflow.units import GIB

START_S = 1_750_000_000


def container(name, requests=None, limits=None, **fields):
    resources = {key: value for key, value in (("requests", requests), ("limits", limits)) if value}
    return {"name": name, "container": {"image": "alpine", "resources": resources}} | fields


def step(name, template=None, **fields):
    return {"name": name, "template": template or name} | fields


def dag(name, *tasks, **fields):
    return {"name": name, "dag": {"tasks": list(tasks)}} | fields


def steps(name, *groups, **fields):
    return {"name": name, "steps": list(groups)} | fields


def manifest(*templates, kind="Workflow", name="etl", **spec):
    """The first template is the entrypoint."""
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": kind,
        "metadata": {"generateName": f"{name}-"} if kind == "Workflow" else {"name": name},
        "spec": {"entrypoint": templates[0]["name"], "templates": list(templates)} | spec,
    }


def _hash(text):
    value = 0x811C9DC5
    for byte in text.encode():
        value = (value ^ byte) * 0x01000193 % 2**32
    return value


class Run:
    """Nodes are given by their names after the workflow's, and times in seconds from its start."""

    def __init__(self, plan, number=0, kind="DAG"):
        self.document, self.start, self.series = deepcopy(plan), START_S + 86_400 * number, []
        self.name = f"{plan['metadata'].get('generateName', 'etl-')}x{number}"
        self.document["metadata"] |= {"name": self.name, "namespace": "data", "uid": f"{number:08x}-77"}
        self.status = self.document["status"] = {"phase": "Running", "startedAt": self._time(0), "nodes": {}}
        self.root = self.node("", kind, 0, None, "Running", within=None)

    def _time(self, seconds):
        if seconds is None:
            return None
        return datetime.fromtimestamp(self.start + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def _id(self, name):
        return f"{self.name}-{_hash(self.name + name)}" if name else self.name

    def node(self, name, kind, start=0, end=0, phase="Succeeded", within="", **fields):
        node = {"id": self._id(name), "name": self.name + name, "type": kind, "phase": phase}
        node |= {"startedAt": self._time(start), "finishedAt": self._time(end)} | fields
        self.status["nodes"][node["id"]] = node | ({} if within is None else {"boundaryID": self._id(within)})
        return self.status["nodes"][node["id"]]

    def pod(self, name, template, start, end, phase="Succeeded", gib=None, cores=1, pending=0, **fields):
        """With `gib`, its peak, it is scraped every 15 s."""
        self.node(name, "Pod", start, end, phase, templateName=template, **fields)
        if gib is None:
            return self
        pod = {"namespace": "data", "pod": f"{self.name}-{template}-{_hash(self.name + name)}"}
        began = self.start + start + pending
        times = range(began, self.start + end + 1, 15)

        def add(metric, values, **labels):
            samples = [[time + 0.5, str(value)] for time, value in zip(times, values, strict=True)]
            self.series.append({"metric": {"__name__": metric} | pod | labels, "values": samples})

        for labels, share in (({"container": "main"}, 1), ({"container": "wait"}, 0.01), ({}, 1.01)):
            add(MEMORY, [share * gib * GIB * (1 if time == times[-2] else 0.5) for time in times], **labels)
            add(CPU, [share * cores * (time - began) for time in times], cpu="total", **labels)
        add(START, [began] * len(times))
        return self

    def ended(self, seconds, phase="Succeeded"):
        for each in (self.status, self.root):
            each |= {"phase": phase, "finishedAt": self._time(seconds)}
        return self

    @property
    def metrics(self):
        return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": self.series}})

    @property
    def files(self):
        text = yaml.dump(self.document, Dumper=yaml.CSafeDumper)
        return {f"{self.name}.yaml": text} | ({f"{self.name}.json": self.metrics} if self.series else {})

    def read(self):
        return read_files(self.files)


def read(*documents):
    return read_files({"workflow.yaml": yaml.safe_dump_all(documents)})


def etl(parts=3, **spec):
    """It extracts, transforms each part and loads, with generous requests."""
    return manifest(
        dag(
            "main",
            step("extract"),
            step("transform", depends="extract", withSequence={"count": str(parts)}),
            step("load", depends="transform.Succeeded"),
        ),
        container("extract", {"cpu": "500m", "memory": "4Gi"}, activeDeadlineSeconds=36_000),
        container("transform", {"cpu": "8", "memory": "16Gi"}, {"memory": "32Gi", "nvidia.com/gpu": 1}),
        container("load", limits={"cpu": 2, "memory": "8Gi"}, retryStrategy={"limit": "1"}),
        **spec,
    )


def etl_run(number=0, parts=3, plan=None, size=1):
    """With no `size`, it has no metrics."""
    run, noise = Run(plan or etl(parts), number), 1 + number % 3 / 50
    run.pod(".extract", "extract", 0, 300, gib=size and 0.5 * noise * size, cores=0.18)
    for part in range(parts):
        name = f".transform({part}:{part})"
        run.pod(name, "transform", 310, 1570 + 30 * part, gib=size and 3 * noise * size, cores=2, pending=60)
    end = 1580 + 30 * parts
    return run.pod(".load", "load", end, end + 600, gib=size and 2 * noise * size, cores=0.9).ended(end + 610)
