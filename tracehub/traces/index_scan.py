"""The first traces that pass a filter, in some order.

There are two ways: walk the order's index until enough have passed, or gather all that pass and sort them.
A database chooses from averages, and walks millions of rows where those that pass lie together, as one engine's
runtimes do. So a short walk shows first how many pass here.
"""

import math
import uuid
from collections.abc import Sequence

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Greatest

from tracehub.traces.models import Trace

# In rows walked for each one wanted.
_GLANCE = 1.5
_SAMPLE = 8
_LONGEST_WALK = 4000  # rows


def first_ids(
    traces: QuerySet[Trace], path: QuerySet[Trace], fields: Sequence[str], *, descending: bool, wanted: int
) -> list[uuid.UUID]:
    """`path` holds all of `traces`, and is one range of an index that is in the order of `fields`."""
    id_if_it_passes = Subquery(traces.filter(pk=OuterRef("pk")).values("pk"))
    walk = path.order_by(*(f"-{field}" if descending else field for field in fields))
    reach, sample = math.ceil(_GLANCE * wanted), _SAMPLE * wanted
    while reach <= max(_LONGEST_WALK, sample):
        walked = list(walk.values_list(id_if_it_passes, flat=True)[:reach])
        found = list(filter(None, walked))
        if len(found) >= wanted or len(walked) < reach:
            return found[:wanted]
        needed = math.ceil(_GLANCE * wanted * reach / (len(found) + 1))
        reach = min(needed, sample) if reach < sample else needed
    # The same order, written so that no index gives it.
    keys = [Greatest(field, field) for field in fields]
    gathered = traces.order_by(*(key.desc() if descending else key for key in keys))
    return list(gathered.values_list("pk", flat=True)[:wanted])
