"""Which pseudonym key a token last uploaded under, so that a forgotten `--key-file` stops an upload unsent."""

from contextlib import suppress
from hashlib import sha256

from platformdirs import user_state_path

from tracehub.client.credentials import Login
from tracehub.client.errors import ClientError


class LastKey:
    """Only the key's id is kept. Where the disk is full or read-only, the hub still knows a run that it has had."""

    def __init__(self, login: Login) -> None:
        name = sha256(f"{login.url} {login.token}".encode()).hexdigest()
        self._path = user_state_path("tracehub") / "keys" / name
        self._key_id = ""
        with suppress(OSError, ValueError):
            self._key_id = self._path.read_text()

    def require(self, key_id: str) -> None:
        if self._key_id not in ("", key_id):
            raise ClientError(
                "the pseudonym key has changed since the last upload, so nothing was sent. Use that upload's "
                "--key-file or TRACEHUB_KEY_FILE, if it had one, or add --new-key if the change is meant"
            )

    def record(self, key_id: str) -> None:
        if key_id != self._key_id:
            with suppress(OSError):
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.write_text(key_id)
