"""The hub's own secrets, made on first start."""

import contextlib
import json
import os
import secrets
import tempfile
from pathlib import Path
from typing import TypedDict

from cryptography.fernet import Fernet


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
    """The file appears whole or not at all, and only its owner can read it."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "w") as file:
            json.dump(keys, file)
            file.flush()
            os.fsync(descriptor)
        (os.replace if overwrite else os.link)(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
