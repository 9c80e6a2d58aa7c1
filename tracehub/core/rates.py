"""Limits on requests a minute, which hold across processes."""

import hashlib
import threading
import time

from django.conf import settings
from django.db import transaction
from django.db.models import F

from tracehub.core.models import RateWindow

# A process takes a share of the limit at a time, so that most requests write nothing.
_SHARES = 200

_lock = threading.Lock()
_allowances: dict[int, dict[str, int]] = {}  # minute -> key -> requests left; negative once refused


def seconds_to_wait(kind: str, caller: object) -> int:
    """Counts one request. Zero means that it may go ahead."""
    minute, second = divmod(int(time.time()), 60)
    key = f"{kind}:{minute}:{hashlib.sha256(str(caller).encode(errors='replace')).hexdigest()[:32]}"
    with _lock:
        if minute not in _allowances:
            _allowances.clear()
        allowances = _allowances.setdefault(minute, {})
        left = allowances.get(key, 0)
        if left > 0:
            allowances[key] = left - 1
            return 0
    share = _take_share(key, minute, settings.RATES_PER_MINUTE[kind]) if left == 0 else 0
    with _lock:
        allowances[key] = allowances.get(key, 0) + share - 1
    return 0 if share else 60 - second


def forget_past_windows() -> None:
    RateWindow.objects.filter(minute__lt=int(time.time()) // 60 - 1).delete()


@transaction.atomic
def _take_share(key: str, minute: int, limit: int) -> int:
    share = max(1, limit // _SHARES)
    RateWindow.objects.bulk_create([RateWindow(key, minute)], ignore_conflicts=True)
    taken = RateWindow.objects.filter(key=key, granted__lte=limit - share).update(
        granted=F("granted") + share
    )
    return share if taken else 0
