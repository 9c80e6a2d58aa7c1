import uuid

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_vouching_and_names"),
        ("estimates", "0006_online_metrics"),
    ]

    operations = [
        migrations.CreateModel(
            name="WorkflowHistory",
            fields=[
                (
                    "id",
                    models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False),
                ),
                ("engine", models.CharField(max_length=40)),
                ("memory_unit", models.CharField(max_length=15)),
                (
                    "name",
                    models.CharField(blank=True, help_text="Its runs' metadata.workflow.", max_length=200),
                ),
                (
                    "key",
                    models.BigIntegerField(
                        help_text="A hash of a run's task names or, if positional, of its plan."
                    ),
                ),
                ("is_whole", models.BooleanField(default=False, help_text="Whether that run succeeded.")),
                ("task_count", models.PositiveIntegerField(default=0)),
                ("last_run_at", models.FloatField(default=0)),
                ("run_count", models.PositiveIntegerField(default=0)),
                ("wasted_gib_hours", models.FloatField(default=0)),
                ("counted_until", models.FloatField(blank=True, null=True)),
                ("counted_run", models.UUIDField(blank=True, null=True)),
                (
                    "is_stale",
                    models.BooleanField(default=True, help_text="Whether the totals lack some runs."),
                ),
                (
                    "version",
                    models.PositiveIntegerField(
                        default=0, help_text="Grows with each change to its finished runs."
                    ),
                ),
                (
                    "to_assess",
                    models.PositiveIntegerField(
                        default=0, help_text="How many of its newest runs a worker checks."
                    ),
                ),
                ("has_assessments", models.BooleanField(default=False)),
                (
                    "sealed_title",
                    models.BinaryField(help_text="What its real task names call it.", null=True),
                ),
                ("totals", models.BinaryField(default=b"")),
                ("drift", models.BinaryField(null=True)),
                (
                    "name_sample",
                    models.BinaryField(
                        default=b"", help_text="The smallest hashes of that run's task names."
                    ),
                ),
                ("task_totals", models.BinaryField(default=b"")),
                (
                    "workspace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.workspace",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "workflow histories",
            },
        ),
        migrations.CreateModel(
            name="HistoryRun",
            fields=[
                ("trace_id", models.UUIDField(primary_key=True, serialize=False)),
                ("run_key", models.CharField(max_length=20)),
                ("key", models.BigIntegerField()),
                ("name", models.CharField(blank=True, max_length=200)),
                ("status", models.CharField(max_length=9)),
                (
                    "started_at",
                    models.FloatField(help_text="The start or, failing that, the upload, in Unix seconds."),
                ),
                ("ended_at", models.FloatField(help_text="From when its outcome was known.")),
                (
                    "notice",
                    models.CharField(blank=True, choices=[("owed", "Owed"), ("sent", "Sent")], max_length=4),
                ),
                ("figures", models.BinaryField()),
                (
                    "assessment",
                    models.BinaryField(help_text="How it compares with the runs before it.", null=True),
                ),
                ("tasks", models.BinaryField()),
                (
                    "history",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="estimates.workflowhistory",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="workflowhistory",
            index=models.Index(fields=["workspace", "last_run_at", "id"], name="histories_by_last_run"),
        ),
        migrations.AddIndex(
            model_name="workflowhistory",
            index=models.Index(fields=["workspace", "run_count", "id"], name="histories_by_runs"),
        ),
        migrations.AddIndex(
            model_name="workflowhistory",
            index=models.Index(fields=["workspace", "wasted_gib_hours", "id"], name="histories_by_waste"),
        ),
        migrations.AddIndex(
            model_name="workflowhistory",
            index=models.Index(fields=["workspace", "engine", "run_count"], name="histories_by_engine"),
        ),
        migrations.AddIndex(
            model_name="workflowhistory",
            index=models.Index(fields=["workspace", "key"], name="histories_by_key"),
        ),
        migrations.AddIndex(
            model_name="workflowhistory",
            index=models.Index(fields=["workspace", "name"], name="histories_by_name"),
        ),
        migrations.AddIndex(
            model_name="workflowhistory",
            index=models.Index(
                condition=models.Q(("is_stale", True)), fields=["workspace"], name="stale_histories"
            ),
        ),
        migrations.AddIndex(
            model_name="workflowhistory",
            index=models.Index(
                condition=models.Q(("to_assess__gt", 0)), fields=["workspace"], name="histories_to_assess"
            ),
        ),
        migrations.AddIndex(
            model_name="historyrun",
            index=models.Index(fields=["history", "started_at", "trace_id"], name="runs_of_a_history"),
        ),
        migrations.AddIndex(
            model_name="historyrun",
            index=models.Index(
                condition=models.Q(("notice", "owed")), fields=["history"], name="runs_that_owe_a_notice"
            ),
        ),
    ]
