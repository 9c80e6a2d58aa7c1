"""Which hub to talk to, with which token, and the user's own pseudonym key."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

import httpx
import msgspec
from platformdirs import user_config_path

from tracehub.client.errors import ClientError, NotLoggedIn
from tracehub.workflow.pseudonyms import KEY_BYTES


@dataclass
class Login:
    url: str
    token: str = field(repr=False)


def find_login(url: str | None = None, token: str | None = None) -> Login:
    """From the arguments, else the environment, else what `tracehub login` saved."""
    url = check_url(url or os.environ.get("TRACEHUB_URL") or _saved_url())
    if token := token or _variable("TRACEHUB_TOKEN"):
        return Login(url, _check_token(token))
    saved = _saved_login()
    # A saved token goes only to the hub that it was saved for.
    if saved is None or saved.url != url:
        raise ClientError(f"no token for {url}: run `tracehub login {url}`, or set TRACEHUB_TOKEN")
    return saved


def save_login(login: Login) -> Path:
    path = _login_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A temporary file is its owner's alone from the start.
    with NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(msgspec.json.encode(login))
    return Path(file.name).replace(path)


def check_url(text: str) -> str:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query or url.fragment:
        raise ClientError("a hub's address looks like https://hub.example.org or http://127.0.0.1:8000")
    return str(url).rstrip("/")


def read_key(path: str | os.PathLike[str] | None) -> bytes | None:
    """The key in the named file or in TRACEHUB_KEY_FILE; `None` where the workspace's key is to be used."""
    path = path or _variable("TRACEHUB_KEY_FILE")
    if not path:
        return None
    digits = Path(path).read_bytes().strip()
    if not re.fullmatch(rb"[0-9a-fA-F]{%d}" % (2 * KEY_BYTES), digits):
        raise ClientError(
            f"{path}: a key file holds {2 * KEY_BYTES} hex digits, as `openssl rand -hex {KEY_BYTES}` prints"
        )
    return bytes.fromhex(digits.decode())


def _variable(name: str) -> str | None:
    """An empty one is a script's slip, and to go on without it would use another hub, workspace or key."""
    if (value := os.environ.get(name)) == "":
        raise ClientError(f"{name} is set but empty: give it a value, or unset it")
    return value


def _check_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise ClientError("this is not an API token: a token is one word, in ASCII")
    return token.strip()


def _saved_url() -> str:
    if (saved := _saved_login()) is None:
        raise NotLoggedIn("no hub is known: run `tracehub login URL`, or set TRACEHUB_URL and TRACEHUB_TOKEN")
    return _variable("TRACEHUB_URL") or saved.url


def _saved_login() -> Login | None:
    try:
        return msgspec.json.decode(_login_path().read_bytes(), type=Login)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError:
        raise ClientError(f"{_login_path()} is damaged: run `tracehub login URL` again") from None


def _login_path() -> Path:
    return user_config_path("tracehub") / "login.json"
