"""However an account or a workspace is deleted, its traces are withdrawn."""

from typing import Any

from django.db.models.signals import post_delete, pre_delete
from django.dispatch import receiver

from tracehub.accounts.models import User, Workspace
from tracehub.accounts.workspaces import before_deletion
from tracehub.core.storage import delete_after_commit
from tracehub.traces.changes import withdraw
from tracehub.traces.models import Trace, Upload


@receiver([before_deletion, pre_delete], sender=User)
def withdraw_contributions(instance: User, **_: Any) -> None:
    withdraw(Trace.objects.filter(contributor=instance))
    for workspace in Workspace.objects.filter(members__user=instance):
        if not workspace.members.exclude(user=instance).exists():
            workspace.delete()


@receiver([before_deletion, pre_delete], sender=Workspace)
def withdraw_workspace(instance: Workspace, **_: Any) -> None:
    withdraw(Trace.objects.filter(workspace=instance))


@receiver(post_delete, sender=Upload)
def delete_upload_file(instance: Upload, **_: Any) -> None:
    delete_after_commit(instance.file)
