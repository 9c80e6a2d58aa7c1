from django.db import migrations, models
from django.db.models import Q


def compress_bodies_faster(apps, schema_editor):
    """PostgreSQL compresses a body of over 2 kB, by default slowly. A build of it may lack LZ4."""
    if schema_editor.connection.vendor != "postgresql":
        return
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
        )
        if cursor.fetchone():
            cursor.execute("ALTER TABLE traces_trace ALTER COLUMN body SET COMPRESSION lz4")


def add_index(name, *fields, condition=None):
    return migrations.AddIndex("trace", models.Index(fields=fields, name=name, condition=condition))


class Migration(migrations.Migration):
    dependencies = [("traces", "0001_initial")]

    operations = [
        *(
            migrations.RemoveIndex("trace", f"traces_by_{name}")
            for name in ("day", "runtime", "size", "workflow")
        ),
        migrations.RemoveConstraint("trace", "each_run_once_in_a_workspace"),
        migrations.AddConstraint(
            "trace",
            models.UniqueConstraint(fields=("run_key", "workspace"), name="each_run_once_in_a_workspace"),
        ),
        add_index("traces_by_day", "started_on", "id", "pooled", "workspace"),
        add_index("traces_by_runtime", "runtime_s", "id", "pooled", "workspace"),
        add_index("traces_by_size", "task_count", "id", "pooled", "workspace"),
        add_index("traces_by_workflow", "workflow", "id", condition=Q(workflow__gt="")),
        add_index("described_traces", "id", condition=~Q(metadata={})),
        add_index("tagged_traces", "workspace", "id", condition=~Q(tags=[])),
        migrations.RunPython(compress_bodies_faster, migrations.RunPython.noop),
    ]
