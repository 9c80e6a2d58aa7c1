import pytest

from tests.client.proxy import Proxy


@pytest.fixture
def plan(tmp_path):
    (path := tmp_path / "plan.json").write_text('{"tasks": [{"id": "only"}]}')
    return str(path)


@pytest.mark.parametrize("route", ["option", "environment", "standard input"])
def test_a_login_is_saved_for_its_owner_alone_and_then_used(tracehub, hub, user, home, monkeypatch, route):
    with monkeypatch.context() as during_login:
        if route == "environment":
            during_login.setenv("TRACEHUB_TOKEN", user.token)
        options = ["--token", user.token] if route == "option" else []
        stdin = f"{user.token}\r\n" if route == "standard input" else ""
        result = tracehub("login", f"{hub.url}/", *options, stdin=stdin)
    assert user.name in result.stdout
    assert user.token not in result.output
    (saved,) = (path for path in home.rglob("*") if path.is_file())
    assert saved.stat().st_mode & 0o777 == 0o600
    tracehub("traces", "list")


@pytest.mark.parametrize(
    ("token", "cause"), [("wrong", "does not accept"), ("wröng\ntoken", "not an API token")]
)
def test_a_bad_token_is_neither_saved_nor_shown(tracehub, hub, home, token, cause):
    (message,) = tracehub("login", hub.url, "--token", token, exit_code=1).stderr.splitlines()
    assert cause in message
    assert token not in message
    assert not home.exists()


@pytest.mark.parametrize("address", ["127.0.0.1:1", "ftp://127.0.0.1", "http://", "http://127.0.0.1:port"])
def test_an_address_that_is_none_is_explained(tracehub, address):
    assert "looks like" in tracehub("login", address, "--token", "t", exit_code=1).stderr


def test_a_saved_token_goes_to_no_other_address(tracehub, hub, user, monkeypatch):
    tracehub("login", hub.url, "--token", user.token)
    with Proxy(hub.url) as other:
        monkeypatch.setenv("TRACEHUB_URL", other.url)
        assert f"no token for {other.url}" in tracehub("traces", "list", exit_code=1).stderr
        assert other.seen == []


@pytest.mark.parametrize("name", ["TRACEHUB_URL", "TRACEHUB_TOKEN", "TRACEHUB_KEY_FILE"])
def test_an_empty_variable_does_not_fall_back_on_the_saved_login(
    tracehub, hub, user, plan, monkeypatch, name
):
    tracehub("login", hub.url, "--token", user.token)
    monkeypatch.setenv(name, "")
    for command in (["traces", "list"], ["report", plan], ["upload", plan, "--dry-run"]):
        assert f"{name} is set but empty" in tracehub(*command, exit_code=1).stderr


def test_empty_variables_with_no_saved_login_are_no_hub(tracehub, plan, monkeypatch):
    monkeypatch.setenv("TRACEHUB_URL", "")
    monkeypatch.setenv("TRACEHUB_TOKEN", "")
    assert "no hub is known" in tracehub("report", plan).stderr


def test_a_hub_on_this_machine_is_not_reached_through_the_sites_proxy(tracehub, hub, user, monkeypatch):
    with Proxy(hub.url) as site_proxy:
        site_proxy.fault = lambda _: (403, {})
        monkeypatch.setenv("http_proxy", site_proxy.url)
        monkeypatch.setenv("no_proxy", "")
        tracehub("login", hub.url, "--token", user.token)


def test_a_redirect_is_reported_and_not_followed(tracehub, proxy):
    proxy.fault = lambda _: (307, {"Location": f"{proxy.url}/elsewhere"})
    assert "redirects to" in tracehub("traces", "list", exit_code=1).stderr
    assert len(proxy.seen) == 1


def test_a_server_that_is_no_hub_is_called_so(tracehub, proxy):
    proxy.fault = lambda _: (200, {})
    assert "did not answer as a TraceHub does" in tracehub("login", proxy.url, exit_code=1).stderr


def test_only_staff_may_refresh(tracehub, proxy):
    assert "staff" in tracehub("refresh", exit_code=1).stderr
