"""What a large upload has sent so far, so that running the same command again resumes it."""

import secrets
import time
from contextlib import suppress
from hashlib import sha256

from platformdirs import user_state_path

_LIFETIME_S = 24 * 3600


class Journal:
    """A random nonce, then a line for each chunk that the hub took: its hash and its upload's id.

    The file only saves time: without it the hub drops what it has already. So a full or read-only disk,
    common on a cluster's nodes, does not stop an upload.
    """

    def __init__(self, name: str | None) -> None:
        """`name` says what is uploaded, and where to. With none, nothing is kept."""
        self._folder = user_state_path("tracehub") / "uploads"
        self._path = self._folder / sha256(name.encode()).hexdigest() if name else None
        self._is_on_disk = False
        self.nonce = secrets.token_hex(16)
        self.upload_ids: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._load()

    def begin(self) -> None:
        if self._path and not self._is_on_disk:
            with suppress(OSError):
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.write_text(f"{self.nonce}\n")
                self._is_on_disk = True

    def record(self, chunk_hash: str, upload_id: str) -> None:
        if self._path and self._is_on_disk:
            with suppress(OSError), self._path.open("a") as file:
                file.write(f"{chunk_hash} {upload_id}\n")

    def forget(self) -> None:
        if self._path:
            with suppress(OSError):
                self._path.unlink()

    def _load(self) -> None:
        for path in self._folder.iterdir():
            if path.stat().st_mtime < time.time() - _LIFETIME_S:
                path.unlink()
        if self._path:
            # What follows the last line end was cut short.
            nonce, *lines, _ = self._path.read_text().split("\n")
            self.upload_ids = dict(line.split() for line in lines)
            self.nonce = bytes.fromhex(nonce).hex()
            self._is_on_disk = True
