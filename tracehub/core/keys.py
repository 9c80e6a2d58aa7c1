"""The hub's own secrets, made on first start."""

import contextlib
import json
import secrets
from pathlib import Path
from typing import TypedDict

from cryptography.fernet import Fernet

from tracehub.core.atomic_write import private_file


class Keys(TypedDict):
    secret_key: str
    encryption_keys: list[str]  # the first encrypts; all decrypt


def new_keys() -> Keys:
    return {"secret_key": secrets.token_urlsafe(50), "encryption_keys": [Fernet.generate_key().decode()]}


def load_keys(path: Path) -> Keys:
    if not path.exists():
        # Processes that start together race to get here; the first one's keys stand.
        with contextlib.suppress(FileExistsError):
            save_keys(path, new_keys(), overwrite=False)
    return json.loads(path.read_text())


def save_keys(path: Path, keys: Keys, *, overwrite: bool) -> None:
    with private_file(path, overwrite=overwrite) as file:
        file.write(json.dumps(keys).encode())
