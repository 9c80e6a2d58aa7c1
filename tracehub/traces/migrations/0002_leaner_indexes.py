from contextlib import suppress

from django.apps.registry import Apps
from django.db import DatabaseError, migrations, models, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import Q

# Both only save time, and a server may lack LZ4 or pg_trgm.
FOR_POSTGRESQL = (
    "ALTER TABLE traces_trace ALTER COLUMN body SET COMPRESSION lz4",
    """
    CREATE EXTENSION IF NOT EXISTS pg_trgm;
    CREATE INDEX IF NOT EXISTS traces_by_text ON traces_trace
    USING gin (upper(metadata::text) gin_trgm_ops, workflow gin_trgm_ops) WHERE NOT metadata = '{}'
    """,
)


def use_postgresqls_extras(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if schema_editor.connection.vendor == "postgresql":
        for statement in FOR_POSTGRESQL:
            with suppress(DatabaseError), transaction.atomic(using=schema_editor.connection.alias):
                schema_editor.execute(statement)


def add_index(name: str, *fields: str, condition: Q | None = None) -> migrations.AddIndex:
    return migrations.AddIndex("trace", models.Index(fields=list(fields), name=name, condition=condition))


class Migration(migrations.Migration):
    dependencies = [("traces", "0001_initial")]

    operations = [
        *(
            migrations.RemoveIndex("trace", f"traces_by_{name}")
            for name in ("day", "runtime", "size", "engine", "workflow")
        ),
        migrations.RemoveConstraint("trace", "each_run_once_in_a_workspace"),
        migrations.AddConstraint(
            "trace",
            models.UniqueConstraint(fields=("run_key", "workspace"), name="each_run_once_in_a_workspace"),
        ),
        add_index("traces_by_day", "started_on", "id", "runtime_s", "task_count", "workspace", "pooled"),
        add_index("traces_by_runtime", "runtime_s", "id", "task_count", "started_on", "workspace", "pooled"),
        add_index("traces_by_size", "task_count", "id", "runtime_s", "started_on", "workspace", "pooled"),
        add_index(
            "traces_by_engine", "engine", "id", "runtime_s", "task_count", "started_on", "workspace", "pooled"
        ),
        add_index("traces_by_workflow", "workflow", "id", condition=Q(workflow__gt="")),
        add_index("described_traces", "id", condition=~Q(metadata={})),
        add_index("tagged_traces", "workspace", "id", condition=~Q(tags=[])),
        migrations.RunPython(use_postgresqls_extras, migrations.RunPython.noop),
    ]
