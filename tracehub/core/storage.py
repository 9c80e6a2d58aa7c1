"""Where uploads, batches and snapshots are kept. Once `save` returns, the file survives a crash."""

import contextlib
import os
import tempfile
from collections.abc import Collection
from datetime import datetime, timedelta
from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage, Storage, default_storage
from django.db import transaction
from django.utils import timezone

from tracehub.core.models import FileChunk

_CHUNK_BYTES = 4 * 2**20
# A file is saved before the row that names it, so a young one may yet get its row.
_ORPHAN_AGE = timedelta(minutes=5)


class FolderStorage(FileSystemStorage):
    def _save(self, name: str, content: File) -> str:
        try:
            name = super()._save(name, content)  # type: ignore[misc]
        except OSError:
            self.delete(name)
            raise
        path = Path(self.path(name))
        for durable in (path, path.parent):
            descriptor = os.open(durable, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        return name

    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        return super().listdir(path) if self.exists(path) else ([], [])


class DatabaseStorage(Storage):
    """Every host reaches the database already, so none needs another's disk."""

    def _save(self, name: str, content: File) -> str:
        with transaction.atomic():
            for position, data in enumerate(content.chunks(_CHUNK_BYTES) if content.size else [b""]):
                FileChunk.objects.create(name=name, position=position, data=data)
        return name

    def _open(self, name: str, mode: str = "rb") -> File:
        chunks = FileChunk.objects.filter(name=name)
        positions = list(chunks.order_by("position").values_list("position", flat=True))
        file = tempfile.SpooledTemporaryFile(_CHUNK_BYTES)  # noqa: SIM115 (the caller closes it)
        for position in positions or [0]:
            data = chunks.filter(position=position).values_list("data", flat=True).first()
            if data is None:
                raise FileNotFoundError(name)
            file.write(data)
        file.seek(0)
        return File(file, name)

    def exists(self, name: str) -> bool:
        return FileChunk.objects.filter(name=name).exists()

    def delete(self, name: str) -> None:
        FileChunk.objects.filter(name=name).delete()

    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        names = FileChunk.objects.filter(name__startswith=f"{path}/", position=0).values_list(
            "name", flat=True
        )
        return [], [name.removeprefix(f"{path}/") for name in names]

    def get_modified_time(self, name: str) -> datetime:
        created = FileChunk.objects.filter(name=name).values_list("created_at", flat=True).first()
        if created is None:
            raise FileNotFoundError(name)
        return created


def delete_after_commit(name: str) -> None:
    if name:
        transaction.on_commit(lambda: default_storage.delete(name))


def delete_orphans(folder: str, wanted: Collection[str | None]) -> None:
    """Deletes what a killed process, or a deleted row, left in `folder`."""
    for file in default_storage.listdir(folder)[1]:
        name = f"{folder}/{file}"
        with contextlib.suppress(FileNotFoundError):
            if name not in wanted and default_storage.get_modified_time(name) < timezone.now() - _ORPHAN_AGE:
                default_storage.delete(name)
