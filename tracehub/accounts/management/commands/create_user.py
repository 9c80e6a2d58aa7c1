import json
import secrets
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from tracehub.accounts import audit
from tracehub.accounts.models import Member, User
from tracehub.accounts.services import create_account, issue_token, tokens_of
from tracehub.accounts.workspaces import first_membership
from tracehub.core.schema import migrate

_TOKEN_NAME = "create_user"


class Command(BaseCommand):
    help = "Creates an approved user with a workspace. Prints a password and, as the last line, an API token."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--staff", action="store_true", help="may administer the hub")
        parser.add_argument("--email", default="")
        parser.add_argument(
            "--reset", action="store_true", help="if the user exists, give a new password and token"
        )
        parser.add_argument(
            "--revoke-tokens", action="store_true", help="with --reset, revoke all their other tokens"
        )
        parser.add_argument("--json", action="store_true")

    def handle(self, *, name: str, staff: bool, email: str, reset: bool, **options: Any) -> None:
        try:
            User._meta.get_field("username").clean(name, None)
        except ValidationError as error:
            raise CommandError(error.messages[0]) from None
        migrate()
        password = secrets.token_urlsafe(12)
        user = User.objects.filter(username__iexact=name).first()
        if user is None:
            member = create_account(name=name, password=password, email=email, approved=True, staff=staff)
        elif reset:
            member = _reset(user, password, revoke_tokens=options["revoke_tokens"])
        else:
            raise CommandError(f"The user {name} exists. --reset gives them a new password and token.")
        audit.record(None, "reset password" if user else "add staff" if staff else "add user", name)
        token = issue_token(member=member, name=_TOKEN_NAME)
        if options["json"]:
            self.stdout.write(json.dumps({"name": name, "password": password, "token": token}))
        else:
            self.stdout.write(f"Password for {name}: {password}\nAPI token:\n{token}")


def _reset(user: User, password: str, *, revoke_tokens: bool) -> Member:
    user.set_password(password)
    user.save()
    member = first_membership(user)
    (tokens_of(user) if revoke_tokens else member.tokens.filter(name=_TOKEN_NAME)).delete()
    return member
