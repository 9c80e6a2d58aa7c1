"""A whole hub in one zip file, which either database can write and read.

It holds manifest.json, keys.json, files/NAME for each stored file, and tables/MODEL/NUMBER for each page of rows.
"""

import contextlib
import json
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
from django.apps import apps
from django.conf import settings
from django.core.files import File
from django.core.management import CommandError
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, Model

from tracehub.accounts.models import User, Workspace
from tracehub.core.atomic_write import private_file
from tracehub.core.bulk import pages_by_pk
from tracehub.core.errors import NewerFormat
from tracehub.core.keys import load_keys, save_keys
from tracehub.core.locks import locked
from tracehub.core.revision import advance_revision
from tracehub.core.schema import Migration, migrate, migrating, require_known
from tracehub.core.storage import hub_storage

FORMAT_VERSION = 1
_ROWS_AT_A_TIME = 100
_PAGE_BYTES = 4 * 2**20


class _Manifest(msgspec.Struct):
    format_version: int
    migrations: list[Migration] = []


def back_up(path: Path) -> None:
    """The hub as it was at one moment. It may go on running."""
    loader = MigrationLoader(connection)
    require_known(loader, loader.applied_migrations, "The database")
    manifest = _Manifest(
        FORMAT_VERSION, [key for key in loader.graph.nodes if key in loader.applied_migrations]
    )
    if not manifest.migrations:
        raise CommandError("There is no hub here. Check TRACEHUB_DATA_DIR and DATABASE_URL.")
    with (
        locked("keys"),
        private_file(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        contextlib.ExitStack() as reading,
    ):
        archive.writestr("manifest.json", msgspec.json.encode(manifest))
        archive.writestr("keys.json", settings.KEYS_FILE.read_bytes())
        # A file is deleted after the row that names it, so it must be held back from before the moment.
        with hub_storage.frozen():
            reading.enter_context(_one_moment())
            for name in hub_storage.names():
                _write_file(archive, name)
        for model in _models(loader, manifest.migrations):
            for number, page in enumerate(_pages(model)):
                archive.writestr(f"tables/{model._meta.label}/{number}", page)


def restore(path: Path) -> None:
    """All or nothing, and only into a hub that has no account."""
    with zipfile.ZipFile(path) as archive:
        manifest = msgspec.json.decode(archive.read("manifest.json"), type=_Manifest)
        if manifest.format_version > FORMAT_VERSION:
            raise NewerFormat("The backup", manifest.format_version, FORMAT_VERSION)
        require_known(MigrationLoader(connection), manifest.migrations, "The backup")
        _require_empty_hub()
        # The rows go into the tables that they came from, and are migrated from there.
        with migrating():
            _migrate_to(manifest.migrations)
        _add_keys(json.loads(archive.read("keys.json"))["encryption_keys"])
        models = {
            model._meta.label: model for model in _models(MigrationLoader(connection), manifest.migrations)
        }
        with transaction.atomic(), connection.cursor() as cursor:
            for name in archive.namelist():
                if name.startswith("tables/"):
                    _insert(models[name.split("/")[1]], archive.read(name))
            for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
                cursor.execute(statement)
            # Last, since a running hub clears away files that have had no row for a while.
            for name in archive.namelist():
                if name.startswith("files/"):
                    _read_file(archive, name)
    migrate()
    advance_revision()


@contextlib.contextmanager
def _one_moment() -> Iterator[None]:
    """A transaction that sees no later change, and holds up no writer."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if settings.EMBEDDED else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            cursor.execute("SELECT count(*) FROM django_migrations")  # the first read fixes the moment
            yield
        finally:
            cursor.execute("ROLLBACK")


def _models(loader: MigrationLoader, migrations: list[Migration]) -> list[type[Model]]:
    """As they were after `migrations`. Sessions, heartbeats and rates are of the moment, and are left out."""
    ours = {app.label for app in apps.get_app_configs() if app.name.startswith("tracehub.")} - {"core"}
    state = loader.project_state([key for key in migrations if key in loader.graph.nodes])
    return [model for model in state.apps.get_models() if model._meta.app_label in ours]


def _columns(model: type[Model]) -> list[Field]:
    return sorted(
        (field for field in model._meta.fields if not field.generated), key=lambda field: field.attname
    )


def _pages(model: type[Model]) -> Iterator[bytes]:
    rows = model._base_manager.values_list("pk", *(field.attname for field in _columns(model)))
    page: list[msgspec.Raw] = []
    size = 0
    for group in pages_by_pk(rows, _ROWS_AT_A_TIME):
        page.append(msgspec.Raw(msgspec.msgpack.encode([row[1:] for row in group])))
        size += len(page[-1])
        if size > _PAGE_BYTES:
            yield msgspec.msgpack.encode(page)
            page, size = [], 0
    if page:
        yield msgspec.msgpack.encode(page)


def _insert(model: type[Model], page: bytes) -> None:
    names = [field.attname for field in _columns(model)]
    for group in msgspec.msgpack.decode(page):
        model._base_manager.bulk_create(model(**dict(zip(names, row, strict=True))) for row in group)


def _write_file(archive: zipfile.ZipFile, name: str) -> None:
    # Only a draft, which no row names, can vanish.
    with (
        contextlib.suppress(FileNotFoundError),
        hub_storage.open(name) as stored,
        archive.open(f"files/{name}", "w", force_zip64=True) as member,
    ):
        shutil.copyfileobj(stored, member, 2**20)


def _read_file(archive: zipfile.ZipFile, member: str) -> None:
    name = member.removeprefix("files/")
    hub_storage.delete(name)
    with archive.open(member) as content:
        file = File(content, name)
        file.size = archive.getinfo(member).file_size
        hub_storage.save(name, file)


def _require_empty_hub() -> None:
    tables = connection.introspection.table_names()
    if any(model._meta.db_table in tables and model._default_manager.exists() for model in (User, Workspace)):
        raise CommandError("This hub has accounts. Restore into a new data folder, or a new database.")


def _migrate_to(migrations: list[Migration]) -> None:
    """Forwards on a new database; backwards on an empty one that a later release has set up."""
    graph = MigrationLoader(connection).graph
    known = {key for key in migrations if key in graph.nodes}
    for key in sorted(known):
        if not any(child.key in known and child.key[0] == key[0] for child in graph.node_map[key].children):
            MigrationExecutor(connection).migrate([key])


def _add_keys(encryption_keys: list[str]) -> None:
    """None is removed: the embedded hub that is being moved may share the file."""
    with locked("keys"):
        keys = load_keys(settings.KEYS_FILE)
        if missing := [key for key in encryption_keys if key not in keys["encryption_keys"]]:
            keys["encryption_keys"] += missing
            save_keys(settings.KEYS_FILE, keys, overwrite=True)
