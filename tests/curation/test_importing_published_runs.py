"""Against a server on loopback. The shipped list is read, and never fetched."""

import contextlib
import csv
import hashlib
import io
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.core.management import CommandError, call_command

from tests.curation.curating import post
from tests.formats.engine_files import nextflow_dot, nextflow_trace
from tests.frontend.reading import Visitor
from tests.naming.reports import TOOLS, rows, seen_by
from tests.people import PASSWORD
from tests.visiting import act, sign_in
from tracehub.accounts.models import User
from tracehub.curation.importing import downloading
from tracehub.curation.importing.listing import GITHUB, SHIPPED, read_list
from tracehub.estimates.models import Refresh
from tracehub.traces.models import Trace

COLUMNS = ["lab", "run", "repository", "commit", "file", "sha256"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path)
        self.send_response(404 if content is None else 200)
        self.end_headers()
        with contextlib.suppress(OSError):
            for _ in range(40 * ("slow" in self.path)):
                self.wfile.write(b"\n")
                time.sleep(0.05)
            self.wfile.write(content or b"")

    def log_message(self, *_):
        pass


class Publisher(ThreadingHTTPServer):
    def __init__(self, listing):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.listing = f"http://127.0.0.1:{self.server_port}", listing
        self.files, self.rows, self.asked = {}, [], []

    def publish(self, lab, run, file="trace.txt", content=None, **cells):
        content = (content or nextflow_trace(rows(len(self.rows)))).encode()
        self.files[f"/{lab}/results/c0ffee/{run}/{file}"] = content
        row = [lab, run, f"{lab}/results", "c0ffee", f"{run}/{file}", hashlib.sha256(content).hexdigest()]
        self.rows.append(dict(zip(COLUMNS, row, strict=True)) | cells)

    def run(self):
        with self.listing.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list(self.rows[0]))
            writer.writeheader()
            writer.writerows(self.rows)
        said = io.StringIO()
        try:
            call_command(
                "import_public", "--list", self.listing, "--mirror", self.url, stdout=said, stderr=said
            )
        except CommandError as error:
            said.write(f"Error: {error}")
        return said.getvalue()


@pytest.fixture
def publisher(tmp_path, person, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Publisher(tmp_path / "list.csv") as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_each_lab_is_a_vouched_for_contributor_of_named_and_sized_runs(publisher, owner):
    publisher.publish("north", "one")
    publisher.publish(
        "north", "one", "dag.dot", nextflow_dot(*(f"NFCORE_RNASEQ:RNASEQ:{tool}" for tool in TOOLS))
    )
    publisher.publish("north", "two")
    publisher.publish("south", "one")
    assert publisher.run().endswith("3 imported, 0 imported before, 0 failed.\n")
    traces = [owner.get(f"traces/{trace['id']}/") for trace in owner.traces()]
    for trace in traces:
        assert trace["metadata"] == {"workflow": "nf-core/rnaseq", "samples": 3, "input_bytes": 6 * 10**9}
        assert seen_by(owner, trace["id"])[1] == TOOLS
    assert sorted(trace["edges_known"] for trace in traces) == [False, False, True]
    assert sorted(trace["credits"][0]["lab"] for trace in traces) == ["north", "north", "south"]
    assert User.objects.filter(vouched=True, is_imported=True).count() == 2
    assert Refresh.objects.count() == 1


def test_the_pages_give_credit_while_the_runs_are_in_the_pool(publisher, owner, staff):
    publisher.publish("north", "one", workflow="north/own")
    publisher.run()
    visitor, [trace] = Visitor(owner), owner.traces("workflow=north/own")
    for address in ("/", f"/traces/{trace['id']}/", f"/estimate/{trace['id']}/"):
        assert visitor.get(address).find("a", href="https://github.com/north/results/tree/c0ffee")
    post(staff, "traces/quarantine/", {"ids": [trace["id"]], "reason": "Doubtful"})
    assert "north" not in visitor.get("/").text


def test_a_second_import_fetches_nothing_and_undoes_nothing_that_staff_did(publisher, staff):
    publisher.publish("north", "one")
    publisher.publish("north", "two")
    publisher.run()
    post(staff, "traces/delete/", {"ids": [str(Trace.objects.first().pk)], "reason": "Wrong"})
    post(staff, f"contributors/{User.objects.get(is_imported=True).pk}/unvouch/")
    assert "0 imported, 2 imported before" in publisher.run()
    assert (len(publisher.asked), Trace.objects.count()) == (2, 1)
    publisher.publish("north", "three")
    assert "1 imported" in publisher.run()
    assert not User.objects.get(is_imported=True).vouched


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"sha256": "0" * 64}, "digest"),
        ({"sha256": ""}, "lacks"),
        ({"commit": "gone"}, "404"),
        ({"repository": "http://127.0.0.1:port"}, "download failed"),
        ({"repository": "http://127.0.0.1:99999"}, "port"),
        ({"content": "x" * 20_000}, "larger than the limit"),
        ({"file": "slow.txt"}, "more than the limit of 1 seconds"),
        ({"content": "Dear reader"}, "left out"),
    ],
)
def test_a_bad_file_costs_only_its_run(publisher, monkeypatch, fault, cause):
    monkeypatch.setattr(downloading, "MAX_BYTES", 10_000)
    if "file" in fault:
        monkeypatch.setattr(downloading, "MAX_SECONDS", 1)
    publisher.publish("south", "bad", **fault)
    publisher.publish("north", "good")
    said = publisher.run()
    assert cause in said
    assert "1 imported, 0 imported before, 1 failed.\nError" in said
    assert [trace.contributor for trace in Trace.objects.all()] == list(User.objects.filter(is_imported=True))


def test_a_run_is_stored_only_once_all_of_its_files_have_come(publisher):
    publisher.publish("north", "one")
    publisher.publish("north", "one", "dag.dot", nextflow_dot("NFCORE_RNASEQ:RNASEQ:FASTQC"), commit="gone")
    assert "1 failed" in publisher.run()
    assert not Trace.objects.exists()
    publisher.rows[1]["commit"] = "c0ffee"
    assert "1 imported" in publisher.run()


def test_a_repository_or_a_file_may_be_an_address_whose_credentials_no_page_shows(publisher, owner):
    address = publisher.url.replace("//", "//jdoe:secret@")
    publisher.publish("north", "one", repository=f"{address}/north/results")
    publisher.publish("south", "one")
    publisher.rows[1]["file"] = f"{address}/south/results/c0ffee/one/trace.txt"
    assert "2 imported" in publisher.run()
    page = Visitor(owner).get("/")
    assert f"{publisher.url}/north/results" in page.text
    assert "secret" not in page.html


def test_nobody_can_sign_in_as_a_lab(publisher, admin_site):
    publisher.publish("north", "one")
    publisher.run()
    lab = User.objects.get(is_imported=True)
    assert "/reset/" not in act(admin_site, "accounts/user", "give_reset_link", lab.pk)
    assert admin_site.post(f"/admin/accounts/user/{lab.pk}/change/", {"username": "north"}).status_code == 403
    with pytest.raises(CommandError):
        call_command("create_user", lab.username, "--reset")
    lab.set_password(PASSWORD)
    lab.save()
    assert sign_in(lab.username).status_code == 200


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"lab;run\n", "lacks these"),
        (b"\xff\xfe", "UTF-8"),
        (",".join(COLUMNS).encode(), "no run"),
    ],
)
def test_a_list_that_cannot_be_used_is_refused_with_its_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(CommandError, match=cause):
        call_command("import_public", "--list", tmp_path / "list.csv")


def test_the_shipped_list_pins_every_file_to_a_commit_and_a_digest():
    runs = read_list(SHIPPED)
    assert len(runs) == 12
    for run in runs:
        run.check()
        assert run.workflow.startswith("nf-core/")
        for file in run.files:
            assert re.fullmatch(rf"{GITHUB}/[\w-]+/[\w-]+/[0-9a-f]{{40}}/\S+", file.address(GITHUB))
            assert re.fullmatch("[0-9a-f]{64}", file.sha256)
