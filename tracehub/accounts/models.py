import secrets
from functools import lru_cache

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from tracehub.core.sealing import seal, unseal
from tracehub.workflow.pseudonyms import KEY_BYTES, Pseudonymizer


class User(AbstractUser):
    class Standing(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        SUSPENDED = "suspended"

    standing = models.CharField(max_length=10, choices=Standing, default=Standing.PENDING)

    @property
    def may_use_hub(self) -> bool:
        return self.is_active and self.standing == self.Standing.APPROVED


def new_sealed_key() -> bytes:
    return seal(secrets.token_bytes(KEY_BYTES))


class Workspace(models.Model):
    """One person's or a team's traces, under one pseudonym key."""

    name = models.CharField(max_length=150)
    sealed_key = models.BinaryField(default=new_sealed_key)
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
