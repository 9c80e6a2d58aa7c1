import secrets
from functools import lru_cache
from typing import Any, ClassVar, NoReturn

from django.contrib.auth.models import AbstractUser, UserManager
from django.db import models
from django.utils import timezone

from tracehub.core.encryption import seal, unseal
from tracehub.workflow.pseudonyms import KEY_BYTES, Pseudonymizer


class Users(UserManager["User"]):
    use_in_migrations = False

    def get_by_natural_key(self, username: str | None) -> "User":
        # Phones capitalize a name as it is typed.
        return self.filter(username=username).first() or self.get(username__iexact=username)

    def create_superuser(self, *args: Any, **fields: Any) -> "User":
        user = super().create_superuser(*args, **{"standing": User.Standing.APPROVED} | fields)
        user.memberships.create(
            workspace=Workspace.objects.create(name=user.username), role=Member.Role.OWNER
        )
        return user


class User(AbstractUser):
    class Standing(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        SUSPENDED = "suspended"

    standing = models.CharField(max_length=10, choices=Standing, default=Standing.PENDING)
    suspension_reason = models.TextField(blank=True)
    vouched = models.BooleanField(
        "vouched for", default=False, help_text="Its shared runs alone may lower others' requests."
    )
    is_imported = models.BooleanField(
        "imported",
        default=False,
        help_text="It stands for a lab's published runs, and cannot be signed in to.",
    )

    objects: ClassVar[Users] = Users()

    @property
    def may_use_hub(self) -> bool:
        return self.is_active and self.standing == self.Standing.APPROVED

    @property
    def is_deleted(self) -> bool:
        """The row only stands for the traces that the account left to teams: see closing.py."""
        return not self.is_active

    @property
    def may_administer(self) -> bool:
        return self.is_staff and self.may_use_hub

    def check_password(self, raw_password: str | None) -> bool:
        return super().check_password(raw_password) and not self.is_imported

    # There is one kind of staff, in the admin as in the API, so Django's finer permissions go unused.
    def has_perm(self, perm: str, obj: Any = None) -> bool:
        return self.may_administer

    def has_module_perms(self, app_label: str) -> bool:
        return self.may_administer


def new_sealed_key() -> bytes:
    return seal(secrets.token_bytes(KEY_BYTES))


class Workspace(models.Model):
    """One person's or a team's traces, under one pseudonym key."""

    name = models.CharField(max_length=150)
    sealed_key = models.BinaryField(default=new_sealed_key)
    share_names = models.BooleanField(
        null=True, help_text="Whether uploads name their tools and public pipelines. None: not yet chosen."
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)

    def __str__(self) -> str:
        return self.name

    @property
    def pseudonym_key(self) -> bytes:
        return unseal(self.sealed_key)

    @property
    def pseudonymizer(self) -> Pseudonymizer:
        return _pseudonymizer(bytes(self.sealed_key))


@lru_cache(maxsize=16)
def _pseudonymizer(sealed_key: bytes) -> Pseudonymizer:
    return Pseudonymizer(unseal(sealed_key))


class Member(models.Model):
    """A user in a workspace: whoever calls a service does so as one."""

    class Role(models.TextChoices):
        OWNER = "owner"
        TEAMMATE = "teammate"

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="members")
    role = models.CharField(max_length=10, choices=Role, default=Role.TEAMMATE)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "workspace"], name="one_membership_in_a_workspace")
        ]

    def __str__(self) -> str:
        return f"{self.user} in {self.workspace}"

    @property
    def is_owner(self) -> bool:
        return self.role == self.Role.OWNER


class InvitationQuerySet(models.QuerySet["Invitation"]):
    def open(self) -> "InvitationQuerySet":
        return self.filter(expires_at__gt=timezone.now(), inviter__user__standing=User.Standing.APPROVED)


class Invitation(models.Model):
    """A link that lets one person join the inviter's workspace. Only its hash is kept, and only until it is used."""

    inviter = models.ForeignKey(Member, models.CASCADE, related_name="invitations")
    note = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    expires_at = models.DateTimeField()

    objects = InvitationQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Invitation {self.pk}"


class Scope(models.TextChoices):
    READ = "read", "Read traces and ask for estimates"
    UPLOAD = "upload", "Upload traces"
    CHANGE = "change", "Change and withdraw traces"
    ADMIN = "admin", "Administer the hub"


class Token(models.Model):
    """An API token. Only its hash is kept."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    prefix = models.CharField(max_length=12, editable=False)
    scopes = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class AppendOnlyQuerySet(models.QuerySet["AuditEntry"]):
    def update(self, **_: Any) -> NoReturn:
        raise TypeError("The audit log is append-only.")

    def delete(self) -> NoReturn:
        raise TypeError("The audit log is append-only.")


class AuditEntry(models.Model):
    """One action by staff. It holds names, not references, so it outlives whatever it mentions."""

    created_at = models.DateTimeField("time", default=timezone.now)
    actor = models.CharField(max_length=150)
    action = models.CharField(max_length=40)
    target = models.TextField(blank=True)
    reason = models.TextField(blank=True)

    objects = AppendOnlyQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "audit log"

    def __str__(self) -> str:
        return f"{self.actor}: {self.action}"

    def save(self, **options: Any) -> None:
        options["force_insert"] = True
        super().save(**options)

    def delete(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("The audit log is append-only.")
