"""Taking uploads in, and clearing away what they leave."""

import hashlib
from collections.abc import Sequence
from datetime import timedelta

from django.core.files.storage import default_storage
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from tracehub.accounts.models import Member
from tracehub.core.bulk import groups_of
from tracehub.core.claims import requeue
from tracehub.core.queues import wake_after_commit
from tracehub.core.storage import delete_after_commit, delete_orphans
from tracehub.traces.models import Upload, Visibility
from tracehub.traces.raw_files import NamedFile, save_raw
from tracehub.workflow.checks import check_metadata
from tracehub.workflow.types import Metadata

FOLDER = "uploads"
PREVIEW_LIFETIME = timedelta(hours=1)
RECORD_LIFETIME = timedelta(days=30)
_UPLOADS_AT_A_TIME = 2000


def accept_upload(
    *,
    member: Member,
    files: Sequence[NamedFile],
    visibility: str = Visibility.SHARED,
    tool_names: bool | None = None,
    task_names: bool = False,
    restore: bool = False,
    new_key: bool = False,
    preview: bool = False,
    idempotency_key: str = "",
) -> Upload:
    """Returns once the upload is durable. A repeat under one `idempotency_key` returns the same upload.

    `tool_names` is by default what the workspace has chosen.
    """
    options = (visibility, bool(tool_names), task_names, restore, new_key)
    if tool_names is None:
        tool_names = bool(member.workspace.share_names)
    upload = Upload(
        workspace_id=member.workspace_id,
        contributor_id=member.user_id,
        idempotency_key=idempotency_key and _request_key(member, (idempotency_key, *options), files),
        visibility=visibility,
        tool_names=tool_names,
        task_names=task_names,
        restore=restore,
        new_key=new_key,
        preview=preview,
    )
    upload.file = save_raw(f"{FOLDER}/{upload.id}.raw", files)
    try:
        with transaction.atomic():
            upload.save(force_insert=True)
    except IntegrityError:
        default_storage.delete(upload.file)
        if not idempotency_key:
            raise
        return Upload.objects.get(workspace_id=member.workspace_id, idempotency_key=upload.idempotency_key)
    wake_after_commit(Upload.queue)
    return upload


@transaction.atomic
def confirm_upload(
    upload: Upload,
    *,
    visibility: str,
    tool_names: bool,
    metadata: Metadata,
    leave_out: Sequence[str] = (),
    restore: Sequence[str] = (),
) -> bool:
    """Stores what a preview showed. `leave_out` and `restore` are run keys. False if it is no longer open."""
    check_metadata(metadata)
    current = Upload.objects.select_for_update().filter(pk=upload.pk).first()
    if current is None or not current.awaits_confirmation:
        return False
    requeue(
        current,
        preview=False,
        visibility=visibility,
        tool_names=tool_names,
        metadata=metadata,
        runs_left_out=list(leave_out),
        runs_restored=list(restore),
        new_key=True,  # the preview has told of it
    )
    return True


def _request_key(member: Member, options: tuple, files: Sequence[NamedFile]) -> str:
    """Other content under a key that was used before is a new upload, lest it be lost."""
    digests = []
    for _, file in files:
        file.seek(0)
        digests.append(hashlib.file_digest(file, "sha256").digest())  # type: ignore[call-overload]
    return member.workspace.pseudonymizer.pseudonym("request", repr((options, digests)))


def on_their_way_to_the_pool() -> QuerySet[Upload]:
    return Upload.objects.filter(status__in=Upload.OPEN, visibility=Visibility.SHARED, preview=False)


def tidy_uploads() -> None:
    now = timezone.now()
    abandoned = Q(preview=True, created_at__lt=now - PREVIEW_LIFETIME)
    Upload.objects.filter(abandoned | Q(finished_at__lt=now - RECORD_LIFETIME)).delete()
    # What was read is anonymized, and stays for a retry. What could not be read does not.
    for upload in Upload.objects.filter(status=Upload.Status.FAILED, is_read=False).exclude(file=""):
        Upload.objects.filter(pk=upload.pk).update(file="")
        delete_after_commit(upload.file)
    # A worker that is killed just after it records a file as read has not yet deleted it.
    raw = [file.removesuffix(".raw") for file in default_storage.listdir(FOLDER)[1] if file.endswith(".raw")]
    for ids in groups_of(raw, _UPLOADS_AT_A_TIME):
        for pk in Upload.objects.filter(pk__in=ids, is_read=True).values_list("pk", flat=True):
            default_storage.delete(f"{FOLDER}/{pk}.raw")
    delete_orphans(FOLDER, set(Upload.objects.exclude(file="").values_list("file", flat=True)))
