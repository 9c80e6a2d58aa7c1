import django.db.models.deletion
import django.utils.timezone
import msgspec
from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


class Keyed(msgspec.Struct):
    pseudonym_key_id: str = ""


def note_keys_in_use(apps: Apps, _: BaseDatabaseSchemaEditor) -> None:
    key_in_use, decode = apps.get_model("traces", "KeyInUse"), msgspec.msgpack.Decoder(Keyed).decode
    bodies = apps.get_model("traces", "Trace").objects.values_list("workspace", "body").iterator(50)
    found = {(workspace, decode(body).pseudonym_key_id) for workspace, body in bodies}
    key_in_use.objects.bulk_create(key_in_use(workspace_id=pk, key_id=key_id) for pk, key_id in found)


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
        ("traces", "0003_withdrawal_account"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="KeyInUse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key_id", models.CharField(max_length=20)),
            ],
        ),
        migrations.CreateModel(
            name="OverruledValue",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("run_key", models.CharField(max_length=20)),
                ("digest", models.CharField(max_length=20)),
            ],
        ),
        migrations.CreateModel(
            name="WithdrawnRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("run_key", models.CharField(max_length=20)),
                (
                    "visibility",
                    models.CharField(choices=[("shared", "Shared"), ("private", "Private")], max_length=7),
                ),
                ("key_id", models.CharField(blank=True, help_text="Its `pseudonym_key_id`.", max_length=20)),
                ("began", models.CharField(blank=True, max_length=20)),
                ("ended", models.CharField(blank=True, max_length=20)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddField(
            model_name="upload",
            name="left_out",
            field=models.PositiveIntegerField(
                default=0, help_text="Of the duplicates, those that are no trace here."
            ),
        ),
        migrations.AddField(
            model_name="upload",
            name="new_key",
            field=models.BooleanField(default=False, help_text="A change of the pseudonym key is meant."),
        ),
        migrations.AddField(
            model_name="upload",
            name="restore",
            field=models.BooleanField(default=False, help_text="Store withdrawn runs again."),
        ),
        migrations.AddField(
            model_name="upload",
            name="runs_left_out",
            field=models.JSONField(blank=True, default=list, help_text="Run keys, chosen on the preview."),
        ),
        migrations.AddField(
            model_name="upload",
            name="runs_restored",
            field=models.JSONField(blank=True, default=list, help_text="Run keys, chosen on the preview."),
        ),
        migrations.AddField(
            model_name="upload",
            name="unreadable_files",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["workspace", "created_at", "id"], name="own_traces_by_upload"),
        ),
        migrations.AddIndex(
            model_name="trace",
            index=models.Index(fields=["workspace", "started_at", "id"], name="own_traces_by_start"),
        ),
        migrations.AddField(
            model_name="keyinuse",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="accounts.workspace",
            ),
        ),
        migrations.AddField(
            model_name="overruledvalue",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="accounts.workspace",
            ),
        ),
        migrations.AddField(
            model_name="withdrawnrun",
            name="workspace",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="accounts.workspace",
            ),
        ),
        migrations.AddConstraint(
            model_name="keyinuse",
            constraint=models.UniqueConstraint(
                fields=("workspace", "key_id"), name="each_key_once_in_a_workspace"
            ),
        ),
        migrations.AddConstraint(
            model_name="overruledvalue",
            constraint=models.UniqueConstraint(
                fields=("workspace", "run_key", "digest"), name="each_value_overruled_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="withdrawnrun",
            constraint=models.UniqueConstraint(
                fields=("workspace", "run_key"), name="each_run_withdrawn_once"
            ),
        ),
        migrations.RunPython(note_keys_in_use, migrations.RunPython.noop),
    ]
