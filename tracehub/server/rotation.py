"""Encrypting everything anew, under a new key."""

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterator

from cryptography.fernet import Fernet, InvalidToken
from django.apps import apps
from django.conf import settings
from django.core.files import File
from django.db import transaction
from django.db.models import Model

from tracehub.core.atomic_write import DRAFT
from tracehub.core.bulk import pages_by_pk
from tracehub.core.encryption import cipher
from tracehub.core.keys import Keys, load_keys, new_keys, save_keys
from tracehub.core.locks import locked
from tracehub.core.storage import hub_storage
from tracehub.estimates import batches
from tracehub.traces import uploads

_SEALED_FOLDERS = (uploads.FOLDER, batches.FOLDER)
_ROWS_AT_A_TIME = 200


def rotate_keys() -> Counter[str]:
    """Counts the `values` and `files` that were encrypted anew, and the `unreadable` ones.

    At every step the file of keys opens all that is stored, so an interruption loses nothing.
    """
    with locked("keys"):
        keys, old = new_keys(), load_keys(settings.KEYS_FILE)["encryption_keys"]
        [newest] = keys["encryption_keys"]
        _save(keys, [newest, *old])
        done: Counter[str] = Counter()
        # The second round finds what was being written during the first.
        for _ in range(2):
            done["unreadable"] = 0
            _reseal_all(Fernet(newest), done)
        # The previous key stays, to read with: a slow process may yet store something that it sealed earlier.
        _save(keys, [newest, old[0]])
    return done


def _save(keys: Keys, encryption_keys: list[str]) -> None:
    save_keys(settings.KEYS_FILE, {**keys, "encryption_keys": encryption_keys}, overwrite=True)


def _reseal_all(newest: Fernet, done: Counter[str]) -> None:
    for model in apps.get_models():
        for field in model._meta.fields:
            if field.name.startswith("sealed_"):
                _reseal_column(model, field.name, newest, done)
    for folder in _SEALED_FOLDERS:
        for file in hub_storage.listdir(folder)[1]:
            if not file.startswith(DRAFT):
                with contextlib.suppress(FileNotFoundError), _counting_unreadable(done):
                    done["files"] += _reseal_file(f"{folder}/{file}", newest)


def _reseal_column(model: type[Model], column: str, newest: Fernet, done: Counter[str]) -> None:
    rows = model._base_manager.exclude(**{column: None})
    for page in pages_by_pk(rows.values_list("pk", column), _ROWS_AT_A_TIME):
        if stale := [(pk, bytes(token)) for pk, token in page if not _is_under(newest, bytes(token))]:
            with transaction.atomic():
                for pk, token in stale:
                    with _counting_unreadable(done):
                        # Unless the hub has written another value since.
                        unchanged = rows.filter(pk=pk, **{column: token})
                        done["values"] += unchanged.update(**{column: cipher().rotate(token)})


def _reseal_file(name: str, newest: Fernet) -> bool:
    with hub_storage.open(name) as stored, tempfile.SpooledTemporaryFile(16 * 2**20) as resealed:
        # Pieces are sealed in order, so the first has the oldest key.
        if not (first := stored.readline().rstrip()) or _is_under(newest, first):
            return False
        stored.seek(0)
        resealed.writelines(cipher().rotate(line.rstrip()) + b"\n" for line in iter(stored.readline, b""))
        hub_storage.replace(name, File(resealed))
    return True


def _is_under(key: Fernet, token: bytes) -> bool:
    try:
        key.extract_timestamp(token)  # checks the signature, and decrypts nothing
    except InvalidToken:
        return False
    return True


@contextlib.contextmanager
def _counting_unreadable(done: Counter[str]) -> Iterator[None]:
    try:
        yield
    except InvalidToken:
        done["unreadable"] += 1
