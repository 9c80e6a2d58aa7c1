"""deploy/nginx.conf in a real nginx, with only its name, ports and certificate changed."""

import json
import os
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import httpx
import msgspec
import pytest

from tests.plans import runs
from tests.running_hub import RunningHub, free_port, wait_for

SHIPPED = Path(__file__).parents[2] / "deploy" / "nginx.conf"
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")

pytestmark = pytest.mark.skipif(
    not (NGINX and shutil.which("openssl")), reason="not installed: nginx, openssl"
)


def write_config(folder, port, hub_port):
    certificate = [
        "-x509",
        "-nodes",
        "-newkey",
        "rsa:2048",
        "-keyout",
        "privkey.pem",
        "-out",
        "fullchain.pem",
    ]
    names = ["-subj", "/CN=hub", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", "req", *certificate, *names], cwd=folder, check=True, capture_output=True)
    servers = (
        SHIPPED.read_text()
        .replace("127.0.0.1:8000", f"127.0.0.1:{hub_port}")
        .replace("listen 80;", f"listen 127.0.0.1:{free_port()};")
        .replace("listen 443", f"listen 127.0.0.1:{port}")
        .replace("/etc/ssl/tracehub", str(folder))
    )
    scratch = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    process = "daemon off; master_process off; pid nginx.pid; events {}"
    (folder / "nginx.conf").write_text(f"{process} http {{ {scratch}\n{servers} }}")


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    """Whose command and `api` go through nginx."""
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    url = f"https://127.0.0.1:{port}"
    with RunningHub(folder, TRACEHUB_PUBLIC_URL=url) as hub:
        write_config(folder, port, hub.port)
        with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
            try:
                user = hub.create_user()
                wait_for((folder / "nginx.pid").exists, 30)
                user.environment |= {"TRACEHUB_URL": url, "SSL_CERT_FILE": str(folder / "fullchain.pem")}
                trusting = ssl.create_default_context(cafile=folder / "fullchain.pem")
                user.api = httpx.Client(
                    base_url=f"{url}/api/v1/", headers=user.api.headers, verify=trusting, timeout=120
                )
                yield user
            finally:
                nginx.terminate()


def test_a_large_upload_arrives_and_its_pages_link_through_the_proxy(user):
    body = b"\n".join(map(msgspec.json.encode, runs(7))) + b" " * 3 * 2**20
    sent = user.api.post("uploads/", content=body, headers={"Content-Type": "application/json"})
    assert user.finished(f"uploads/{sent.json()['id']}/")["accepted"] == 7

    page, found = "traces/?page_size=3", []
    while page:
        answer = user.api.get(page).json()
        found += answer["results"]
        page = answer["next"]
        assert not page or page.startswith(str(user.api.base_url))
    assert len({trace["id"] for trace in found}) == len(found) >= 7


def test_the_command_uploads_over_tls(user, tmp_path):
    (tmp_path / "run.json").write_bytes(msgspec.json.encode(runs(1, 50, "other")[0]))
    done = user.tracehub("upload", tmp_path / "run.json", "--wait", "--json")
    assert json.loads(done.stdout)["accepted"] == 1, done.stderr


def test_a_browser_signs_in_with_secure_cookies(user):
    site = user.api.base_url.copy_with(path="/")
    form = user.api.get(site.join("/sign-in/"))
    token = re.search(r'name="csrfmiddlewaretoken" value="([^"]+)"', form.text)[1]
    fields = {"csrfmiddlewaretoken": token, "username": user.name, "password": user.password}
    entered = user.api.post(form.url, data=fields, headers={"Origin": str(site).rstrip("/")})
    assert entered.status_code == 302
    assert all("Secure" in cookie for cookie in entered.headers.get_list("set-cookie"))
