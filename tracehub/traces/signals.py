"""However a workspace is deleted, its traces are withdrawn."""

from typing import Any

from django.db.models import Q
from django.db.models.signals import post_delete, pre_delete
from django.dispatch import receiver

from tracehub.accounts.closing import account_closed
from tracehub.accounts.models import User, Workspace
from tracehub.accounts.workspaces import before_deletion, sole_workspaces
from tracehub.core.storage import delete_after_commit
from tracehub.traces.changes import withdraw
from tracehub.traces.models import Trace, Upload


@receiver(pre_delete, sender=User)
def delete_sole_workspaces(instance: User, **_: Any) -> None:
    for workspace in sole_workspaces(instance):
        workspace.delete()


@receiver(account_closed)
def delete_unless_a_team_needs_it(user: User, **_: Any) -> None:
    # An upload that got a 202 is the team's too. The uploads come first: one may become traces meanwhile.
    uploads = Upload.objects.filter(contributor=user)
    uploads.filter(Q(preview=True) | Q(status=Upload.Status.DONE)).delete()
    if not uploads.exists() and not Trace.objects.filter(contributor=user).exists():
        User.objects.filter(pk=user.pk).delete()


@receiver([before_deletion, pre_delete], sender=Workspace)
def withdraw_workspace(instance: Workspace, **_: Any) -> None:
    withdraw(Trace.objects.filter(workspace=instance), remember=False)


@receiver(post_delete, sender=Upload)
def delete_upload_file(instance: Upload, **_: Any) -> None:
    delete_after_commit(instance.file)
