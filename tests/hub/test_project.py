import io
import os
import subprocess
import sys

from django.apps import apps
from django.contrib import admin
from django.core.management import call_command


def test_every_model_is_in_the_admin_but_those_that_would_show_private_runs():
    ours = [model for model in apps.get_models() if model.__module__.startswith("tracehub.")]
    assert ours
    missing = {model.__name__ for model in ours if not admin.site.is_registered(model)}
    assert missing == {
        *("KeyInUse", "OverruledValue", "WithdrawnRun"),
        *("HistoryRun", "TraceChange", "WorkflowHistory"),
    }


def test_the_migrations_are_up_to_date(db):
    output = io.StringIO()
    call_command("makemigrations", check=True, dry_run=True, stdout=output)
    assert "No changes" in output.getvalue()


def test_a_new_hub_passes_the_deployment_checks_with_keys_that_only_its_owner_can_read(tmp_path):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("TRACEHUB_", "DJANGO_"))
    }
    command = [sys.executable, "-m", "tracehub.server", "check", "--deploy", "--fail-level", "WARNING"]
    done = subprocess.run(
        command, env=environment | {"TRACEHUB_DATA_DIR": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "keys.json").stat().st_mode & 0o777 == 0o600
