import pytest

from tracehub.core.bulk import groups_of, pages_by_pk
from tracehub.traces.models import PoolChange


@pytest.mark.parametrize(("count", "groups"), [(0, []), (2, [[0, 1]]), (5, [[0, 1], [2, 3], [4]])])
def test_groups_are_full_but_for_the_last_and_never_empty(count, groups):
    assert list(groups_of(iter(range(count)), 2)) == groups


def test_pages_hold_each_row_once_even_if_each_page_is_deleted(db):
    PoolChange.objects.bulk_create(PoolChange(traces=number) for number in range(5))
    pages = pages_by_pk(PoolChange.objects.values_list("pk", "traces"), 2, descending=True)
    assert [[traces for _, traces in page] for page in pages] == [[4, 3], [2, 1], [0]]

    seen = [
        (row.traces, row.delete()[0]) for page in pages_by_pk(PoolChange.objects.all(), 2) for row in page
    ]
    assert seen == [(number, 1) for number in range(5)]
