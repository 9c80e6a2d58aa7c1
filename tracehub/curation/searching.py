"""Finding a shared trace by whatever a member might quote to staff."""

import re
import uuid

from django.db.models import Q, QuerySet

from tracehub.accounts.models import User
from tracehub.traces.models import Trace

SEARCH_HELP = "A trace's id, its short id or its page's address, or a contributor's name."

_WHOLE_ID = re.compile("[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
_SHORT_ID = re.compile("[0-9a-f]{6,12}")


def search_traces(traces: QuerySet[Trace], text: str) -> QuerySet[Trace]:
    text = text.strip()
    if whole := _WHOLE_ID.search(text.lower()):
        return traces.filter(pk=uuid.UUID(whole[0]))
    user = User.objects.filter(username__iexact=text).first()
    wanted = Q(contributor=user) if user else Q(pk__in=[])
    if _SHORT_ID.fullmatch(end := text.lower().lstrip("….#")):
        # Apart, so that only the index of ids is read through.
        wanted |= Q(pk__in=list(Trace.objects.filter(id__endswith=end).values_list("pk", flat=True)))
    return traces.filter(wanted)
