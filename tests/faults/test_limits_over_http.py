"""Past a limit the refusal names it, while each process is capped at a gigabyte."""

import gzip
import json
import resource
import socket
import sys

import pytest

from tests.faults.harness import process_of
from tests.faults.servers import children
from tests.formats.inputs import tar_of, zip_of
from tests.formats.test_input_limits import OVERSIZED
from tests.plans import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")

MIB = 2**20
_ROOTS = [{"id": f"r{n}"} for n in range(500)]
TOO_LARGE_PLANS = {
    "20,000 tasks": lambda: {"tasks": [{"id": str(n)} for n in range(20_001)]},
    "200,000 edges": lambda: {
        "tasks": _ROOTS + [{"id": str(n), "parents": [root["id"] for root in _ROOTS]} for n in range(401)]
    },
    "10,000,000 instances": lambda: {"tasks": [{"id": "a", "instances": 10**7 + 1}]},
    "2,000,000 measured attempts": lambda: {
        "tasks": [{"id": "a", "measured": {"runtime_s": [1] * 2_000_001}}]
    },
    "64 metadata keys": lambda: run(metadata=dict.fromkeys(map(str, range(65)), 1)),
    "200 characters": lambda: run(metadata={"note": "x" * 201}),
}


@pytest.fixture(scope="module")
def api(spare_hub, admin_user):
    for pid in [process_of(spare_hub, "ingest"), *children(process_of(spare_hub, "gunicorn"))]:
        resource.prlimit(pid, resource.RLIMIT_DATA, (10**9, 10**9))
    return admin_user.api


@pytest.fixture
def upload(api, admin_user):
    def send(content):
        sent = api.post("uploads/?visibility=private", files={"files": content})
        return admin_user.finished(f"uploads/{sent.json()['id']}/")

    return send


@pytest.mark.parametrize("limit", TOO_LARGE_PLANS)
def test_a_workflow_past_a_limit_is_refused_by_both_routes(api, upload, limit):
    document = json.dumps(TOO_LARGE_PLANS[limit]()).encode()
    refusal = api.post("estimates/", content=document)
    assert (refusal.status_code, limit in refusal.json()["error"]) == (400, True)
    assert limit in upload(document)["problems"][0]["cause"]


@pytest.mark.parametrize("limit", OVERSIZED)
def test_a_file_past_a_limit_is_refused(upload, limit):
    assert f"limit of {limit}" in json.dumps(upload(OVERSIZED[limit]())["problems"])


@pytest.mark.parametrize(
    ("route", "limit"), [("uploads/", 256), ("estimates/", 16), ("estimate-batches/", 64)]
)
def test_a_zipped_body_of_four_gigabytes_is_refused(api, route, limit):
    bomb = gzip.compress(b" " * 8 * MIB) * 512
    refusal = api.post(route, content=bomb, headers={"Content-Encoding": "gzip"})
    assert (refusal.status_code, f"limit of {limit} MiB" in refusal.json()["error"]) == (413, True)


def test_a_batch_of_thirty_million_plans_is_refused(api):
    refusal = api.post("estimate-batches/", content=b'{"plans": [' + b"0," * 30_000_000 + b"0]}")
    assert (refusal.status_code, "10,000 plans" in refusal.json()["error"]) == (413, True)


def test_a_body_that_is_declared_too_large_is_refused_unread(spare_hub):
    with socket.create_connection(("127.0.0.1", spare_hub.port), timeout=60) as connection:
        connection.sendall(
            b"POST /api/v1/uploads/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n"
        )
        assert connection.recv(12).endswith(b"413")


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_an_archive_writes_nothing_where_its_names_point(upload, tmp_path, pack):
    names = [f"{tmp_path}/absolute.json", f"{'../' * 20}{tmp_path}/relative.json"]
    assert upload(pack({name: json.dumps(run(name)) for name in names}))["status"] in ("done", "failed")
    assert list(tmp_path.iterdir()) == []
