"""Handing the process over to the server, which the client never imports."""

import os
import sys
from importlib.util import find_spec
from typing import NoReturn

from tracehub.client.errors import ClientError


def launch(arguments: list[str]) -> NoReturn:
    if not all(map(find_spec, ("django", "celery", "torch"))):
        raise ClientError("running a hub needs the `server` extra: pip install 'tracehub[server]'")
    # -P: a folder named `workers` or `tracehub` where the user stands must not shadow ours.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "tracehub.server", *arguments])
