import json
import logging
import socket

import httpx
from django.test import Client

from tests.operation.reading import log_lines
from tests.plans import run
from tests.running_hub import wait_for
from tracehub.estimates import api
from tracehub.server.logs import Formatter

MARK = "zq9private"


def test_a_failed_request_is_logged_by_its_id_and_route_alone(hub):
    headers = {"Authorization": f"Bearer {MARK}", "X-Request-ID": MARK}
    response = httpx.get(f"{hub.url}/api/v1/traces/{MARK}/?search={MARK}", headers=headers)
    [line] = [line for line in log_lines(hub) if line["request_id"] == response.headers["X-Request-ID"]]
    assert (line["method"], line["status"], "traces/" in line["route"]) == ("GET", 401, True)
    assert httpx.get(f"{hub.url}/api/v1/traces/", headers={"Host": MARK}).json()["error"]
    assert MARK not in hub.log.read_text()


def test_a_proxys_request_id_is_kept(hub):
    given = {"X-Request-ID": "0f8fad5b-d9cb-469f-a165-70867728950e"}
    assert httpx.get(f"{hub.url}/healthz", headers=given).headers["X-Request-ID"] == given["X-Request-ID"]


def test_gunicorn_logs_json_and_does_not_quote_a_malformed_request(hub):
    with socket.create_connection(("127.0.0.1", hub.port)) as connection:
        connection.sendall(f"GET /?token={MARK}\r\n\r\n".encode())
        assert b"400" in connection.recv(100)
    wait_for(lambda: any(line["logger"] == "gunicorn.error" for line in log_lines(hub)))
    assert MARK not in hub.log.read_text()


def test_a_crash_in_the_api_is_json_and_its_log_has_the_place_but_not_the_message(owner, monkeypatch, caplog):
    caplog.handler.setFormatter(Formatter())
    monkeypatch.setattr(api, "estimate_plan", lambda workspace, plan: {}[plan.run_id])
    owner.api = Client(raise_request_exception=False, headers={"Authorization": f"Bearer {owner.token}"})
    response = owner.send("POST", f"estimates/?{MARK}", run(MARK))
    crash, request = map(json.loads, caplog.text.splitlines())
    assert response.status_code == request["status"] == 500
    assert crash["request_id"] == request["request_id"]
    assert crash["request_id"] in response.json()["error"]
    assert "KeyError" in crash["error"]
    assert "estimate_plan" in crash["frames"]
    assert MARK not in caplog.text + response.text


def test_a_library_that_logs_a_path_gives_no_invitation_away():
    record = logging.makeLogRecord({"name": "library", "msg": f"Forbidden: /join/{MARK}/"})
    assert json.loads(Formatter().format(record))["message"] == "Forbidden: /join/[secret]"
