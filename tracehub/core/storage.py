"""Where uploads, batches and snapshots are kept. Once `save` returns, the file survives a crash."""

import contextlib
import tempfile
from collections.abc import Collection
from datetime import datetime, timedelta
from pathlib import Path
from typing import cast

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, Storage, default_storage
from django.db import transaction
from django.utils import timezone

from tracehub.core.atomic_write import private_file
from tracehub.core.bulk import insert_rows
from tracehub.core.locks import locked
from tracehub.core.models import FileChunk

_CHUNK_BYTES = 4 * 2**20
# A file is saved before the row that names it, so a young one may yet get its row.
_ORPHAN_AGE_IN_CLAIMS = 10


class FolderStorage(FileSystemStorage):
    def _save(self, name: str, content: File) -> str:
        path = Path(self.path(name))
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with private_file(path) as file:
            file.writelines(content.chunks(_CHUNK_BYTES))
        return name

    def replace(self, name: str, content: File) -> None:
        """In one step, and not if the file has been deleted."""
        with self.frozen():
            if self.exists(name):
                self._save(name, content)

    def delete(self, name: str) -> None:
        with locked("files", shared=True):
            super().delete(name)

    def frozen(self) -> contextlib.AbstractContextManager[None]:
        """Meanwhile, whoever would delete or replace a file waits."""
        return locked("files")

    def names(self) -> list[str]:
        return [f"{folder}/{file}" for folder in self.listdir("")[0] for file in self.listdir(folder)[1]]

    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        return super().listdir(path) if self.exists(path) else ([], [])


class DatabaseStorage(Storage):
    """Every host reaches the database already, so none needs another's disk."""

    def _save(self, name: str, content: File) -> str:
        chunks = content.chunks(_CHUNK_BYTES) if content.size else [b""]
        with transaction.atomic():
            for position, data in enumerate(chunks):
                row = name, position, data, timezone.now()
                insert_rows(FileChunk, ["name", "position", "data", "created_at"], [row])
        return name

    def _open(self, name: str, mode: str = "rb") -> File:
        file = tempfile.SpooledTemporaryFile(_CHUNK_BYTES)  # noqa: SIM115 (the caller closes it)
        # By id, so that chunks from before and after a `replace` never mix.
        while ids := list(
            FileChunk.objects.filter(name=name).order_by("position").values_list("pk", flat=True)
        ):
            with contextlib.suppress(FileChunk.DoesNotExist):
                file.seek(0)
                for pk in ids:
                    file.write(FileChunk.objects.values_list("data", flat=True).get(pk=pk))
                file.truncate()
                file.seek(0)
                return File(file, name)
        file.close()
        raise FileNotFoundError(name)

    @transaction.atomic
    def replace(self, name: str, content: File) -> None:
        if FileChunk.objects.filter(name=name).delete()[0]:
            self._save(name, content)

    def frozen(self) -> contextlib.AbstractContextManager[None]:
        """A transaction sees the files as it sees the rows."""
        return contextlib.nullcontext()

    def names(self) -> list[str]:
        return list(FileChunk.objects.filter(position=0).values_list("name", flat=True))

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


hub_storage = cast(FolderStorage | DatabaseStorage, default_storage)


def delete_after_commit(name: str) -> None:
    if name:
        transaction.on_commit(lambda: default_storage.delete(name))


def delete_orphans(folder: str, wanted: Collection[str | None]) -> None:
    """Deletes what a killed process, or a deleted row, left in `folder`."""
    old = timezone.now() - timedelta(seconds=_ORPHAN_AGE_IN_CLAIMS * settings.CLAIM_SECONDS)
    for file in default_storage.listdir(folder)[1]:
        name = f"{folder}/{file}"
        with contextlib.suppress(FileNotFoundError):
            if name not in wanted and default_storage.get_modified_time(name) < old:
                default_storage.delete(name)
