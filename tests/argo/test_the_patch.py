import gzip
import json
import shutil
import socket
import subprocess
from copy import deepcopy

import jsonschema
import pytest
import yaml

from tests.argo.runs import Run, container, dag, etl, etl_run, manifest, read, step
from tests.asking import answer, own
from tests.exports.answers import sized, unsized
from tests.real_data import real_data
from tracehub import exports
from tracehub.workflow.estimate import Estimate
from tracehub.workflow.types import Requested, Task, Workflow
from tracehub.workflow.units import GIB, MIB

ASKED = {"cpu": "4", "memory": "8Gi"}


def apply(patch, document):
    document = deepcopy(document)
    for operation in yaml.safe_load(patch):
        *parents, last = operation["path"].split("/")[1:]
        target = document
        for part in parents:
            target = target[int(part) if isinstance(target, list) else part]
        if operation["op"] == "test":
            assert target[last] == operation["value"]
        target[last] = operation["value"]
    return document


def patch_for(document, caps=None, **needs):
    """`needs` are each step's cores, MiB and minutes."""
    plan = read(document).workflows[0]
    tasks = [
        (sized(task.id, *needs[task.id]) if task.id in needs else unsized(task.id))[1] for task in plan.tasks
    ]
    return exports.render("argo", plan, Estimate(tasks=tasks), caps or exports.Caps()).text


def learned_patch(document=None):
    plan, runs = read(document or etl()).only, [etl_run(number).read().only for number in range(3)]
    return exports.render("argo", plan, answer(plan, own(*runs))).text


def limits_by_attempt(document, name="work"):
    """In MiB, as the reader finds them in a run of `document` whose every attempt is killed."""
    run = Run(document)
    for retry in range(4):
        run.pod(f".{name}({retry})", name, retry, retry + 1, "Failed", message="OOMKilled")
    task = next(task for task in run.read().only.tasks if task.id == name)
    return [limit and limit / MIB for limit in task.measured.memory_granted or ()]


def one_step(template, **spec):
    return manifest(dag("main", step("work")), template, **spec)


def test_a_patched_manifest_asks_for_what_the_runs_needed_and_keeps_the_rest():
    patched = apply(learned_patch(), etl())
    extract, transform, load = (task.requested for task in read(patched).only.tasks)
    assert (extract.cpu_cores, transform.cpu_cores, transform.gpus) == (0.2, 2, 1)
    assert 3.12 * GIB < transform.memory < 8 * GIB
    assert 1260 < transform.runtime_s < 3600
    assert limits_by_attempt(patched, "transform")[1:] == [32 * 1024] * 3
    assert limits_by_attempt(patched, "load")[:2] == [load.memory / MIB, 8 * 1024]
    assert patched["spec"]["templates"][3]["retryStrategy"] == {"limit": "1"}
    plan = read(etl()).only
    first = exports.first_attempts(
        "argo", [(plan, answer(plan, own(*(etl_run(n).read().only for n in range(3)))))]
    )
    assert (first["extract"], first["load"]) == (extract, load)


def test_a_patched_manifest_is_valid_under_the_published_schema():
    schema = json.loads(gzip.decompress((real_data("argo-schema") / "schema.json.gz").read_bytes()))
    cron = etl() | {"kind": "CronWorkflow", "metadata": {"name": "etl"}}
    cron["spec"] = {"schedules": ["@daily"], "workflowSpec": cron["spec"]}
    for document in (etl(), cron, etl() | {"kind": "WorkflowTemplate", "metadata": {"name": "etl"}}):
        # The schema has quantities as text, and an IntOrString too.
        document = json.loads(json.dumps(document), parse_int=str)
        patched = apply(learned_patch(document), document)
        assert patched != document
        jsonschema.Draft202012Validator(schema).validate(patched)


@pytest.fixture
def kubeconfig(tmp_path):
    """Some builds of kubectl ask a server for its version even with --local. This one refuses."""
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        config = {
            "clusters": [
                {"name": "none", "cluster": {"server": f"http://127.0.0.1:{refusing.getsockname()[1]}"}}
            ],
            "contexts": [{"name": "none", "context": {"cluster": "none"}}],
            "current-context": "none",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        yield str(tmp_path / "kubeconfig")


@pytest.mark.skipif(not shutil.which("kubectl"), reason="needs kubectl")
def test_kubectl_applies_it_as_its_comment_says_and_refuses_a_changed_manifest(tmp_path, kubeconfig):
    patch, moved = learned_patch(), etl()
    moved["spec"]["templates"].reverse()
    (tmp_path / "tracehub-argo-patch.yaml").write_text(patch)
    command = next(line for line in patch.splitlines() if "kubectl" in line).lstrip("# ").split()

    def kubectl(document):
        (tmp_path / "workflow.yaml").write_text(yaml.safe_dump(document))
        alone = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "KUBECONFIG": kubeconfig}
        return subprocess.run(
            [shutil.which("kubectl"), *command[1:]], cwd=tmp_path, env=alone, capture_output=True
        )

    assert yaml.safe_load(kubectl(etl()).stdout) == apply(patch, etl())
    assert kubectl(moved).returncode


def test_a_template_with_no_limits_can_outgrow_its_request_and_its_new_deadline():
    document = one_step(container("work", {"memory": "1Gi"}))
    patched = apply(patch_for(document, work=(1, 900, 10)), document)
    template = patched["spec"]["templates"][1]
    assert limits_by_attempt(patched) == [900, 1800, 2700, 3600]
    assert template["activeDeadlineSeconds"].endswith("? 1200 : asInt(retries) == 2 ? 1800 : 604800}}")
    assert "OOMKilled" in template["retryStrategy"]["expression"]
    capped = apply(
        patch_for(document, exports.Caps(memory=2 * GIB, runtime_s=900), work=(1, 900, 10)), document
    )
    assert limits_by_attempt(capped) == [900, 1800, 2048, 2048]
    assert capped["spec"]["templates"][1]["activeDeadlineSeconds"] == "{{=asInt(retries) == 0 ? 600 : 900}}"


def test_patching_again_keeps_what_the_first_patch_set_and_its_retries():
    document = one_step(container("work", ASKED, ASKED))
    once = apply(patch_for(document, work=(2, 1000, 10)), document)
    for needs in ((1, None, None), (1, 500, 5)):
        twice = apply(patch_for(once, work=needs), once)
        assert read(twice).only.tasks[0].requested.memory == (needs[1] or 1000) * MIB
        assert limits_by_attempt(twice)[1] == 8 * 1024
        assert twice["spec"]["templates"][1]["activeDeadlineSeconds"].endswith(" 604800}}")


def test_a_shared_template_covers_all_its_steps_or_is_kept():
    document = manifest(
        dag("main", step("a", "work"), step("b", "work")), container("work", ASKED, {"cpu": 4.5})
    )
    patched = apply(patch_for(document, a=(5, 100, 10), b=(1, 900, 5)), document)
    assert {task.requested for task in read(patched).only.tasks} == {Requested(4.5, 900 * MIB, 600)}
    assert yaml.safe_load(partial := patch_for(document, a=(1, 100, 10))) == []
    assert "its step b has no evidence" in partial


@pytest.mark.parametrize("strategy", [{"limit": 0}, {"retryPolicy": "OnError"}, {"expression": "false"}])
def test_nothing_is_cut_where_a_kill_may_not_be_retried(strategy):
    document = one_step(container("work", ASKED, ASKED, activeDeadlineSeconds=900), retryStrategy=strategy)
    cut, raised = (apply(patch_for(document, work=needs), document) for needs in ((1, 99, 5), (1, 9000, 20)))
    assert read(cut).only.tasks[0].requested == Requested(1, 8 * GIB, 900)
    assert read(raised).only.tasks[0].requested == Requested(1, 9000 * MIB, 1200)
    assert limits_by_attempt(raised) == [9000] * 4


def test_the_users_own_pod_patch_and_a_daemons_time_are_left_alone():
    document = one_step(container("work", ASKED, podSpecPatch="hostname: h", daemon=True))
    patch = patch_for(document, work=(1, 99, 5))
    assert yaml.safe_load(patch) == []
    assert "By hand, ask for cores 1, memory 99 MiB" in patch


def test_an_inline_template_is_patched_and_a_name_stays_text():
    name = 'a"\u2028- op: remove'
    document = manifest(dag("main", {"name": name, "inline": container("", ASKED)}))
    patched = apply(patch_for(document, **{name: (1, 99, 5)}), document)
    assert read(patched).only.tasks[0].requested == Requested(1, 99 * MIB, 300)


def test_a_trace_without_its_manifest_gets_the_reason_and_no_patch():
    stored = Workflow(engine="argo", tasks=[Task("a")])
    assert exports.engines_for(stored) == ()
    assert "needs the workflow's manifest" in exports.misfit("argo", stored)
