import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import tracehub.traces.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="MetadataKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64, unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[("number", "Number"), ("text", "Text"), ("boolean", "Boolean")], max_length=7
                    ),
                ),
                ("description", models.CharField(blank=True, max_length=200)),
                ("synonym_of", models.CharField(blank=True, max_length=64)),
                (
                    "renamed_until",
                    models.UUIDField(
                        blank=True, help_text="How far a merge has got, while it lasts.", null=True
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="PoolChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("traces", models.PositiveIntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Withdrawal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("trace_id", models.UUIDField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Trace",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=tracehub.traces.models.new_trace_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("run_key", models.CharField(max_length=20)),
                (
                    "visibility",
                    models.CharField(choices=[("shared", "Shared"), ("private", "Private")], max_length=7),
                ),
                ("quarantined", models.BooleanField(default=False)),
                ("quarantine_reason", models.TextField(blank=True)),
                (
                    "pooled",
                    models.GeneratedField(
                        db_persist=True,
                        expression=models.Q(("quarantined", False), ("visibility", "shared")),
                        help_text="Whether other workspaces see it, and the models train on it.",
                        output_field=models.BooleanField(),
                    ),
                ),
                ("engine", models.CharField(max_length=40)),
                ("memory_unit", models.CharField(max_length=15)),
                ("workflow", models.CharField(blank=True, help_text="metadata.workflow", max_length=200)),
                ("status", models.CharField(max_length=9)),
                ("resumed", models.BooleanField(default=False)),
                ("measured", models.BooleanField(default=False)),
                ("task_count", models.PositiveIntegerField()),
                ("runtime_s", models.FloatField(blank=True, null=True)),
                ("started_at", models.FloatField(blank=True, null=True)),
                (
                    "started_on",
                    models.DateField(
                        blank=True, help_text="All that other workspaces learn of the start.", null=True
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "recency",
                    models.FloatField(help_text="The start or, failing that, the upload, in Unix seconds."),
                ),
                ("fingerprint", models.BigIntegerField()),
                (
                    "name_set",
                    models.BigIntegerField(
                        blank=True, help_text="A hash of its task names, unless positional.", null=True
                    ),
                ),
                (
                    "metadata",
                    models.JSONField(
                        blank=True, default=dict, encoder=tracehub.traces.models.PlainTextEncoder
                    ),
                ),
                (
                    "tags",
                    models.JSONField(
                        blank=True,
                        default=list,
                        encoder=tracehub.traces.models.PlainTextEncoder,
                        help_text="For its own workspace alone.",
                    ),
                ),
                ("format_version", models.PositiveSmallIntegerField(default=1)),
                ("sealed_names", models.BinaryField(null=True)),
                ("body", models.BinaryField()),
                (
                    "contributor",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.workspace",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ToolUse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("tool", models.TextField(db_index=True)),
                ("sampled_peaks", models.BooleanField()),
                ("task", models.BinaryField()),
                (
                    "trace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="traces.trace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("processing", "Processing"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("claim", models.UUIDField(blank=True, null=True)),
                ("claimed_until", models.DateTimeField(blank=True, null=True)),
                ("error", models.TextField(blank=True)),
                ("idempotency_key", models.CharField(blank=True, max_length=64)),
                (
                    "visibility",
                    models.CharField(choices=[("shared", "Shared"), ("private", "Private")], max_length=7),
                ),
                ("tool_names", models.BooleanField(default=False)),
                ("task_names", models.BooleanField(default=False)),
                (
                    "metadata",
                    models.JSONField(blank=True, default=dict, help_text="Added to every workflow."),
                ),
                (
                    "preview",
                    models.BooleanField(
                        default=False, help_text="Read, but not stored until it is confirmed."
                    ),
                ),
                ("file", models.CharField(blank=True, max_length=200)),
                ("is_read", models.BooleanField(default=False)),
                ("found", models.PositiveIntegerField(default=0)),
                ("batches_stored", models.PositiveIntegerField(default=0)),
                ("accepted", models.PositiveIntegerField(default=0)),
                ("duplicates", models.PositiveIntegerField(default=0)),
                ("rejected", models.PositiveIntegerField(default=0)),
                ("sealed_problems", models.BinaryField(null=True)),
                (
                    "trace_ids",
                    models.JSONField(
                        blank=True, default=list, help_text="The first few traces that it became."
                    ),
                ),
                (
                    "contributor",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.workspace"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TaskName",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.BigIntegerField()),
                ("name_set", models.BigIntegerField(db_index=True)),
                ("set_size", models.PositiveIntegerField()),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.workspace"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("name", "name_set"), name="each_name_once_in_a_set")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["fingerprint", "id"], name="traces_by_plan"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["workspace", "id"], name="traces_by_workspace"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["contributor", "id"], name="traces_by_contributor"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("quarantined", True)), fields=["id"], name="traces_in_quarantine"
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("name_set__isnull", False)), fields=["name_set"], name="traces_by_names"
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["started_on", "id"], name="traces_by_day"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["runtime_s", "id"], name="traces_by_runtime"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["task_count", "id"], name="traces_by_size"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["engine", "id"], name="traces_by_engine"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["workflow", "id"], name="traces_by_workflow"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("visibility", "private")), fields=["id"], name="private_traces"
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(
                    ("status", "failed"), ("status", "running"), ("status", "planned"), _connector="OR"
                ),
                fields=["status", "id"],
                name="unsuccessful_traces",
            ),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(
                condition=models.Q(("pooled", True)), fields=["engine"], name="pool_by_engine"
            ),
        ),
        migrations.AddConstraint(
            model_name="trace",
            constraint=models.UniqueConstraint(
                fields=("workspace", "run_key"), name="each_run_once_in_a_workspace"
            ),
        ),
        migrations.AddIndex(
            model_name="upload",
            index=models.Index(fields=["created_at", "id"], name="uploads_by_age"),
        ),
        migrations.AddConstraint(
            model_name="upload",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("workspace", "idempotency_key"),
                name="each_request_once",
            ),
        ),
    ]
