"""Whether all pages of a list of task instances are there. A page does not say which query it answers."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from tracehub.formats.airflow.records import ApiRecord

RunKey = tuple[str | None, str | None]

ADVICE = "fetch every page, raising `offset` by `limit`, with `order_by=id`"


def incomplete_runs(pages: list[ApiRecord]) -> dict[RunKey, str]:
    """Why each run on a page of an incomplete list cannot be read: any of them may lack tasks."""
    by_total: dict[int | None, list[ApiRecord]] = defaultdict(list)
    for page in pages:
        if page.task_instances and len(page.task_instances) != page.total_entries:
            is_capped = page.total_entries == page.total_entries_limit
            by_total[None if is_capped else page.total_entries].append(page)
    return {
        (each.dag_id, each.dag_run_id): cause
        for total, same in by_total.items()
        for lacking, cause in (_without_total(same) if total is None else _short(same, total))
        for page in lacking
        for each in page.task_instances or ()
    }


def _short(pages: list[ApiRecord], total: int) -> Iterator[tuple[list[ApiRecord], str]]:
    """Lists of equal length are told apart by their run or their DAG, unless a page spans several."""
    for depth in (2, 1):
        apart = _split(pages, depth)
        if len(apart) > 1 and (_listed(pages) > total or any(_listed(some) == total for some in apart)):
            for some in apart:
                yield from _short(some, total)
            return
    if listed := _listed(pages) % total if total else 0:
        yield pages, f"a page is missing: {listed:,} of {total:,} task instances are here: {ADVICE}"
    elif (
        len(_split(pages, 2)) == len(pages) > 1
        and len({len(page.task_instances or ()) for page in pages}) == 1
    ):
        # The first pages of two runs of 200 look just like the two pages of one list of 200.
        yield pages, "a page may be missing, as each run has just one: fetch them with another `limit`"


def _split(pages: list[ApiRecord], depth: int) -> list[list[ApiRecord]]:
    apart = defaultdict(list)
    for page in pages:
        scopes = {(each.dag_id, each.dag_run_id)[:depth] for each in page.task_instances or ()}
        if len(scopes) > 1:
            return [pages]
        apart[scopes.pop()].append(page)
    return list(apart.values())


def _listed(pages: list[ApiRecord]) -> int:
    return len({_identity(each) for page in pages for each in page.task_instances or ()})


def _without_total(pages: list[ApiRecord]) -> Iterator[tuple[list[ApiRecord], str]]:
    """Cursors show only where a list starts and ends."""
    if sum(bool(page.next_cursor) - bool(page.previous_cursor) for page in pages) or all(
        page.next_cursor for page in pages
    ):
        yield pages, "a page is missing: follow `next_cursor` from the first page to the last"


def _identity(each: ApiRecord) -> Hashable:
    return each.dag_id, each.dag_run_id, each.task_id, each.map_index, each.region_id, each.region_index
