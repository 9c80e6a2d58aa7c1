"""A marker is planted in every private field, and must reach neither a workflow nor a problem's clear part."""

import json

import msgspec
import pytest

from tests.formats.inputs import (
    BATCH_INSTANCE,
    SACCT,
    SPARK_EVENTS,
    json_lines,
    native,
    read_content,
    wfformat,
)
from tracehub.workflow.pseudonyms import Pseudonymizer

MARK = "xSECRETx"


def _marked(value):
    """With a private field added to every object."""
    if isinstance(value, list):
        return [_marked(item) for item in value]
    if not isinstance(value, dict):
        return value
    private = dict.fromkeys(["Host", "User", "App Name", "Stage Name", "author", "arguments", MARK], MARK)
    return {key: _marked(item) for key, item in value.items()} | private


def _sacct():
    header, *rows = SACCT.replace("align", MARK).replace("bwa", MARK).splitlines()
    columns = ["User", "Account", "Cluster", "NodeList", "WorkDir", "SubmitLine", "Comment", "Partition"]
    return "\n".join(["|".join([header, *columns]), *(row + f"|{MARK}" * len(columns) for row in rows)])


def _wfformat(system, name, program):
    instance = wfformat([(name, program, [], [MARK], [])], {MARK: 1}, system, machines=[{"nodeName": MARK}])
    return json.dumps(_marked(instance) | {"name": MARK})


_EXECUTOR = {"Event": "SparkListenerExecutorAdded", "Executor Info": {}}
_JOB = {"job_id": 1, "name": MARK, "user": MARK, "time": {"submission": 1_700_000_000, "elapsed": 5}}
MARKED = {
    "native": json.dumps(_marked(native(MARK, id=MARK))),
    "alibaba": BATCH_INSTANCE.replace(",m_", f",{MARK}").replace("ins_", MARK).replace("j_", MARK),
    "slurm": _sacct(),
    "sacct --json": json.dumps(_marked({"jobs": [_JOB]})),
    "sbatch": f"#!/bin/sh\n#SBATCH -J {MARK} -A {MARK} -c 2\n{MARK}\n",
    "seqera": json.dumps(_marked([{"taskId": 1, "process": "QC", "name": f"QC ({MARK})", "script": MARK}])),
    "efficiency report": f"JobID,RuleName,Elapsed,MainJobID\n1.0,rule_qc_wildcards_{MARK},00:01:00,1\n",
    "spark": json_lines(_marked([_EXECUTOR, *SPARK_EVENTS])).replace("app-1", MARK),
    "pegasus": _wfformat("Pegasus", f"map_{MARK}", f"/home/{MARK}/map --sample {MARK}"),
    "nextflow": _wfformat("Nextflow", f"QC ({MARK})", f"{MARK}.sh {MARK}"),
    "another system": _wfformat(MARK, MARK, f"TOKEN={MARK} map"),
}


def _in_clear(results):
    sent = [Pseudonymizer(bytes(32)).anonymize(workflow, keep_tools=True) for workflow in results.workflows]
    return msgspec.json.encode(
        [sent, [(problem.cause, problem.place) for problem in results.problems]]
    ).decode()


@pytest.mark.parametrize("content", MARKED.values(), ids=MARKED)
def test_no_private_field_survives(content):
    results = read_content(content)
    assert results.workflows
    assert not results.faults
    assert MARK.lower() not in _in_clear(results).lower()


@pytest.mark.parametrize(
    "content",
    [
        *(json.dumps(native("r") | {key: MARK}) for key in ("schema", "status", "started_at", "runtime_s")),
        json.dumps(native("r") | {"status": f"{MARK} - at `$.{MARK}`"}),
        json.dumps({"schema": f"x - at `$.{MARK}`"}),
        json.dumps(native("r", measured={"outcome": [MARK]})),
        json.dumps(native("r", **{MARK: float("nan")})),
        json.dumps(native("r", parents=[MARK])),
        f'{{"tasks": {MARK}}}',
        *(SACCT.replace(value, MARK) for value in ("16G", "COMPLETED", "01:00:00", "71.0")),
        BATCH_INSTANCE.replace("0.15", MARK),
        json_lines(SPARK_EVENTS).replace("2000", f'"{MARK}"'),
        json.dumps(wfformat([("a", "p", [MARK], [], [])])),
        json.dumps(wfformat([("a", "p", [], [], [])], makespanInSeconds=MARK)),
    ],
)
def test_no_error_quotes_the_input(content):
    results = read_content(content)
    assert results.faults
    assert MARK.lower() not in _in_clear(results).lower()
