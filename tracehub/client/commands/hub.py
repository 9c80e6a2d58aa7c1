"""`login` and `refresh`."""

import os
import sys
from getpass import getpass

from tracehub.client.client import Client
from tracehub.client.commands.display import print_json, print_line, progress_bar
from tracehub.client.credentials import check_url, save_login
from tracehub.client.errors import ClientError


def login(url: str, token: str | None) -> None:
    url = check_url(url)
    token = token or os.environ.get("TRACEHUB_TOKEN") or _ask_for_token(url)
    if not token:
        raise ClientError("no token was given: use --token, TRACEHUB_TOKEN or standard input")
    with Client(url, token) as client:
        workspace = client.workspace()
    path = save_login(client.login)
    print_line(f"Logged in to {url} as {workspace.user}, in the workspace {workspace.name}. Saved in {path}.")


def refresh(*, wait: bool, as_json: bool) -> None:
    with progress_bar("Refreshing") as on_progress, Client(on_progress=on_progress) as client:
        result = client.refresh(wait=wait)
    if as_json:
        print_json(result)
    if result.status == "failed":
        raise ClientError(f"the refresh failed: {result.error}")
    if not as_json:
        print_line(result.message or f"Refresh {result.id} is {result.status}.")


def _ask_for_token(url: str) -> str:
    prompt = f"API token (make one at {url}/account/tokens/): "
    return (getpass(prompt) if sys.stdin.isatty() else sys.stdin.readline()).strip()
