"""Downloading one file, within a size and a time."""

import asyncio
import hashlib
from pathlib import Path

import httpx

from tracehub.accounts.errors import Refused
from tracehub.formats.limits import MAX_DOCUMENT_BYTES
from tracehub.workflow.units import format_bytes

MAX_BYTES = MAX_DOCUMENT_BYTES
MAX_SECONDS = 300
_SILENCE_S = 20


def download(address: str, to: Path, *, sha256: str) -> None:
    """Raises `Refused`, with a cause that does not quote the address, as that may hold credentials."""
    try:
        # httpx limits each wait alone, which a server that sends a byte at a time would never reach.
        digest = asyncio.run(asyncio.wait_for(_fetch(address, to), MAX_SECONDS))
    except TimeoutError:
        raise Refused(f"the download took more than the limit of {MAX_SECONDS} seconds") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Refused(f"the download failed ({type(error).__name__})") from None
    if digest != sha256:
        raise Refused(f"its SHA-256 digest is {digest}, and not the list's")


async def _fetch(address: str, to: Path) -> str:
    digest, size = hashlib.sha256(), 0
    if (httpx.URL(address).port or 0) >= 2**16:
        raise Refused("the address has no valid port")
    async with (
        httpx.AsyncClient(timeout=_SILENCE_S, follow_redirects=True) as client,
        client.stream("GET", address, headers={"Accept-Encoding": "identity"}) as response,
    ):
        if response.status_code != httpx.codes.OK:
            raise Refused(f"the server answered {response.status_code}")
        with to.open("wb") as file:
            async for piece in response.aiter_raw():
                if (size := size + len(piece)) > MAX_BYTES:
                    raise Refused(f"it is larger than the limit of {format_bytes(MAX_BYTES)}")
                digest.update(piece)
                file.write(piece)
    return digest.hexdigest()
