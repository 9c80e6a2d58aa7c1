import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ClusterLabel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.CharField(max_length=100)),
                ("plans", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Cluster",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(help_text="Its id in estimates.")),
                ("engine", models.CharField(max_length=40)),
                ("memory_unit", models.CharField(max_length=15)),
                ("size", models.PositiveIntegerField()),
                ("plan_count", models.PositiveIntegerField()),
                ("typical_plan", models.BigIntegerField()),
                ("p10_runtime_s", models.FloatField(blank=True, null=True)),
                ("median_runtime_s", models.FloatField(blank=True, null=True)),
                ("p90_runtime_s", models.FloatField(blank=True, null=True)),
                ("x", models.FloatField()),
                ("y", models.FloatField()),
                (
                    "label",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="clusters",
                        to="estimates.clusterlabel",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ClusterPlan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("fingerprint", models.BigIntegerField(db_index=True)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="plans",
                        to="estimates.cluster",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="EstimateBatch",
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
                ("file", models.CharField(max_length=200)),
                (
                    "workspace",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.workspace"
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "estimate batches",
            },
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                ("version", models.AutoField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("format_version", models.PositiveSmallIntegerField(default=1)),
                ("prefix", models.CharField(help_text="How the names of its files begin.", max_length=100)),
                ("digests", models.JSONField(help_text="SHA-256, by file.")),
                ("trace_count", models.PositiveIntegerField()),
                ("engines", models.JSONField(default=dict, help_text="Traces, by engine.")),
                ("changes_since_scratch", models.PositiveIntegerField(default=0)),
                ("training_s", models.FloatField()),
                ("reports", models.JSONField(default=dict, help_text="Scores, curves and facts, by model.")),
                (
                    "foresight",
                    models.JSONField(
                        default=dict, help_text="How its predecessor did on the runs that came since."
                    ),
                ),
                ("objection", models.TextField(blank=True, help_text="Why it is clearly worse, if it is.")),
                ("damage", models.TextField(blank=True)),
                ("published", models.BooleanField(default=False)),
                ("published_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("published", True)),
                        fields=("published",),
                        name="one_published_snapshot",
                    )
                ],
            },
        ),
        migrations.AddField(
            model_name="cluster",
            name="snapshot",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="clusters", to="estimates.snapshot"
            ),
        ),
        migrations.CreateModel(
            name="Refresh",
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
                ("reason", models.CharField(max_length=200)),
                (
                    "started_at",
                    models.DateTimeField(blank=True, help_text="When it began to read the pool.", null=True),
                ),
                ("stage", models.CharField(blank=True, max_length=200)),
                ("progress", models.FloatField(default=0)),
                ("message", models.TextField(blank=True)),
                (
                    "requested_by",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "snapshot",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="estimates.snapshot",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "refreshes",
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("status__in", ("queued", "processing"))),
                        fields=("status",),
                        name="one_refresh_running_and_one_waiting",
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="cluster",
            index=models.Index(fields=["snapshot", "-size"], name="clusters_by_size"),
        ),
        migrations.AddConstraint(
            model_name="cluster",
            constraint=models.UniqueConstraint(
                fields=("snapshot", "number"), name="each_number_once_in_a_snapshot"
            ),
        ),
    ]
