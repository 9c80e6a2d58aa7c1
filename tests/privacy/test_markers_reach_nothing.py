"""Markers in every private field of every format, followed through a real hub by both routes."""

import base64
import contextlib
import json

import redis

from tests.client.proxy import Proxy
from tests.formats import samples
from tests.formats import test_nextflow_and_snakemake_privacy as engines
from tests.plans import run
from tests.privacy.searching import everything_held_by

MARK = engines.MARK
NATIVE = run(MARK, names=(f"{MARK}-1", f"{MARK}-2"))
NATIVE["tasks"][0] |= {"tool": MARK, "measured": {"execution_id": [MARK]}}
WHOLE = (
    engines.FILES
    | {
        f"{MARK} {sample.id}/{name}": text.replace(samples.MARK, MARK)
        for sample in samples.each("MARKED")
        for name, text in samples.as_files(sample.values[1]).items()
    }
    | {f"{MARK}.json": json.dumps(NATIVE | {"run_id": f"/home/{MARK}"})}
)
FAILING = {f"cut/{name}": text[: len(text) * 2 // 3] for name, text in WHOLE.items()} | {
    "orphan.json": json.dumps({"run_id": MARK, "tasks": [{"id": MARK, "parents": [f"no {MARK}"]}]}),
    "status.json": json.dumps(NATIVE | {"status": MARK}),
    f"{MARK}.txt": MARK,
}


def holds_marker(content):
    """In any letter case, in hexadecimal, or in Base64 at any offset."""
    encoded = [base64.b64encode(bytes(shift) + MARK.encode())[4:-4] for shift in range(3)]
    return MARK.encode() in content.lower() or any(
        form in content for form in [MARK.encode().hex().encode(), *encoded]
    )


@contextlib.contextmanager
def overhearing_redis(hub):
    """The embedded broker is a file in the data folder."""
    heard = []
    if not (url := hub.environment.get("CELERY_BROKER_URL")):
        yield heard
        return
    with redis.from_url(url) as broker, broker.monitor() as monitor:
        yield heard
        broker.echo("over")
        heard += iter(lambda: monitor.next_command()["command"].encode(), b"ECHO over")


def test_no_marker_leaves_the_command_or_stays_on_the_hub(hub, tmp_path):
    by_command, by_form = hub.create_user(staff=True), hub.create_user()
    for name, text in (WHOLE | FAILING).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    with overhearing_redis(hub) as heard, Proxy(hub.url) as proxy:
        environment = by_command.environment | {"TRACEHUB_URL": proxy.url}
        for command in (["upload", "--wait"], ["estimate", "--json"]):
            done = by_command.tracehub(*command, tmp_path, env=environment)
            assert done.returncode == 0, done.stderr
        messages, states = [], []
        for files in (WHOLE, FAILING, {MARK: MARK}):
            sent = by_form.api.post("uploads/", files=[("files", each) for each in files.items()])
            states.append(state := by_form.finished(f"uploads/{sent.json()['id']}/"))
            messages += [
                state["error"],
                *(each["cause"] + each.get("place", "") for each in state["problems"]),
            ]
        plans = [NATIVE, json.loads(FAILING["orphan.json"]), json.loads(FAILING["status.json"])]
        messages += [by_form.api.post("estimates/", json=plan).json().get("error", "") for plan in plans]
        batch = by_form.api.post("estimate-batches/", json={"plans": plans}).json()
        messages += [
            each.get("error", "") for each in by_form.finished(f"estimate-batches/{batch['id']}/")["results"]
        ]
        assert by_command.finished(f"refreshes/{by_command.api.post('refreshes/').json()['id']}/")[
            "model_version"
        ]

    for user in (by_command, by_form):
        engines_stored = {each["engine"] for each in user.api.get("traces/?mine=true").json()["results"]}
        assert engines_stored >= {"nextflow", "snakemake", "spark", "slurm", "alibaba", "pegasus"}
        assert engines_stored >= {"argo", "airflow"}
    assert (states[1]["rejected"] > 1, states[2]["status"]) == (True, "failed")
    assert proxy.posts("uploads")
    assert proxy.posts("estimate")
    assert not any(holds_marker(f"{seen.path}{seen.headers}".encode() + seen.body) for seen in proxy.seen)
    assert not holds_marker(" ".join(messages).encode())
    assert not holds_marker(b" ".join(heard))
    assert not holds_marker(everything_held_by(hub))
