"""Deleting an account. A team's traces are the team's, so they stay."""

from django.db import transaction
from django.dispatch import Signal

from tracehub.accounts.errors import Refused
from tracehub.accounts.models import User, Workspace
from tracehub.accounts.workspaces import before_deletion, end_membership, sole_workspaces

# Sent inside the transaction, with the `user`, whose row is by now only a number.
account_closed = Signal()


def delete_account(user: User) -> None:
    """Deletes the workspaces that have nobody else, with their traces. Raises `Refused`.

    While a team has traces of the account's, its row stays, with nothing of the person in it: the pool limits each
    account's weight, and staff curate by account.
    """
    _leave_the_staff(user)
    for workspace in sole_workspaces(user):
        before_deletion.send(Workspace, instance=workspace)
    with transaction.atomic():
        for workspace in sole_workspaces(user):
            workspace.delete()
        for member in user.memberships.all():
            end_membership(member)
        # A name with spaces is one that nobody can choose. A suspension stays, to keep its traces out of the pool.
        remains = User(pk=user.pk, username=f"deleted account {user.pk}", is_active=False)
        remains.standing, remains.vouched = User.objects.values_list("standing", "vouched").get(pk=user.pk)
        remains.set_unusable_password()
        remains.save()
        account_closed.send(User, user=remains)


def is_last_of_the_staff(user: User) -> bool:
    return [each.pk for each in User.objects.filter(is_staff=True) if each.may_administer] == [user.pk]


@transaction.atomic
def _leave_the_staff(user: User) -> None:
    # The lock keeps the last two from leaving at once.
    list(User.objects.select_for_update().filter(is_staff=True).order_by("pk"))
    if is_last_of_the_staff(user):
        raise Refused("You are this hub's only member of staff. First make someone else staff, in the admin.")
    User.objects.filter(pk=user.pk).update(is_staff=False, is_superuser=False)
