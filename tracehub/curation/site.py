"""The admin site. Its first page leads to whatever needs staff."""

from functools import wraps
from typing import Any, NamedTuple

from django.contrib import admin
from django.core.exceptions import BadRequest
from django.db.models import QuerySet
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.cache import never_cache

from tracehub.accounts.models import AuditEntry, User
from tracehub.accounts.throttling import throttled
from tracehub.core.queues import QUEUES, live_queues
from tracehub.curation.failures import recent_failures
from tracehub.curation.models import Flag
from tracehub.estimates.models import Refresh, Snapshot
from tracehub.estimates.snapshots import published_snapshot

MAX_COUNTED = 10_000


class Errand(NamedTuple):
    rows: int
    text: str
    url: str


class Site(admin.AdminSite):
    site_header = site_title = "TraceHub admin"
    index_title = "Curation"
    enable_nav_sidebar = False
    index_template = "admin/curation/index.html"

    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        # Each deletion goes through its own service, which tells the owners.
        self.disable_action("delete_selected")

    def has_permission(self, request: HttpRequest) -> bool:
        return request.user.is_authenticated and request.user.may_administer

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        @wraps(view)
        def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            # Django passes ids and filters to the database unchecked, and PostgreSQL's text cannot hold a NUL.
            if "%00" in request.get_full_path():
                raise BadRequest
            return view(request, *args, **kwargs)

        return super().admin_view(checked, cacheable)

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        return never_cache(throttled(super().login))(request, extra_context)

    def password_change(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        # That form also offers to revoke tokens.
        return redirect("password_change")

    def index(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        live = live_queues()
        context = {
            "errands": [errand for errand in _errands() if errand.rows],
            "dead_queues": [queue for queue in QUEUES if queue not in live],
            "snapshot": published_snapshot(),
            "refresh": Refresh.objects.order_by("-created_at").first(),
            "entries": AuditEntry.objects.order_by("-pk")[:8],
        }
        return super().index(request, context)


def _errands() -> list[Errand]:
    newest = Snapshot.objects.order_by("-version").values("pk")[:1]
    return [
        _errand(Flag.objects.for_staff().filter(status=Flag.Status.OPEN), "to review", ""),
        _errand(User.objects.filter(standing=User.Standing.PENDING), "to approve", "standing__exact=pending"),
        *(
            _errand(recent_failures(kind), "failed", "status__exact=failed")
            for kind in ("upload", "refresh", "batch")
        ),
        _errand(Snapshot.objects.exclude(damage=""), "damaged", ""),
        _errand(Snapshot.objects.filter(pk__in=newest, published_at=None), "held back for a worse score", ""),
        _errand(
            Snapshot.objects.filter(pk__in=newest).exclude(device_warning=""), "trained without its GPU", ""
        ),
    ]


def _errand(rows: QuerySet, what: str, query: str) -> Errand:
    count, meta = rows.values("pk")[:MAX_COUNTED].count(), rows.model._meta
    noun = meta.verbose_name if count == 1 else meta.verbose_name_plural
    return Errand(
        count, f"{noun} {what}", f"{reverse(f'admin:{meta.app_label}_{meta.model_name}_changelist')}?{query}"
    )
