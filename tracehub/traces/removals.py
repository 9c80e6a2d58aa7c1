"""Remembering, as keyed hashes, what a workspace took back, so that sending its files again does not undo that."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache
from itertools import groupby
from operator import itemgetter

from django.db.models import QuerySet
from django.utils import timezone

from tracehub.accounts.models import Workspace
from tracehub.core.bulk import groups_of, insert_rows
from tracehub.traces.metadata_keys import synonyms
from tracehub.traces.models import FORMAT_VERSION, OverruledValue, Trace, WithdrawnRun
from tracehub.traces.pseudonym_keys import keys_and_facts
from tracehub.workflow.identity import ENGINES, LARGEST_ZONE_S, has_local_clock
from tracehub.workflow.marks import marks, sought_marks
from tracehub.workflow.metadata_values import spelled
from tracehub.workflow.pseudonyms import Pseudonymizer
from tracehub.workflow.types import Metadata, MetadataValue, Workflow

_BODIES_AT_A_TIME = 50
_KEYS_AT_A_TIME = 4000


def remember_runs(rows: QuerySet[Trace]) -> None:
    """Call it on locked rows, in the transaction that deletes them."""
    keyed, now = cache(_pseudonymizer), timezone.now()
    columns = ["workspace_id", "run_key", "visibility"]
    by_key = {}
    for ids, facts, (workspace, run_key, visibility) in keys_and_facts(rows, *columns):
        rest = (visibility, ids.pseudonym_key_id, *facts.hashed(keyed(workspace)), now)
        by_key[workspace, run_key] = rest
        # A trace keeps the key of its first part, and takes the id of its fullest.
        if ids.run_id and facts.engine in ENGINES:
            by_key[workspace, keyed(workspace).key_of_id(facts.engine, ids.run_id)] = rest
    for trace in rows.filter(engine__in=ENGINES, format_version__lte=FORMAT_VERSION).iterator(
        _BODIES_AT_A_TIME
    ):
        for mark in _hashed(keyed(trace.workspace_id), marks(trace.unpack())):
            by_key[trace.workspace_id, mark] = (trace.visibility, "", "", "", now)
    withdrawn = [(*key, *rest) for key, rest in by_key.items()]
    # One is there already if an upload and a withdrawal of the run once crossed.
    for workspace, runs in groupby(sorted(withdrawn), itemgetter(0)):
        for keys in groups_of((run[1] for run in runs), _KEYS_AT_A_TIME):
            WithdrawnRun.objects.filter(workspace=workspace, run_key__in=keys).delete()
    insert_rows(WithdrawnRun, [*columns, "key_id", "began", "ended", "created_at"], withdrawn)


def withdrawals_of(workspace: Workspace, runs: Mapping[str, Workflow]) -> dict[str, WithdrawnRun]:
    """Those of the `runs` that were withdrawn, under their own keys or as another part of their files."""
    withdrawn = WithdrawnRun.objects.filter(workspace=workspace)
    if not withdrawn.exists():
        return {}
    found = {row.run_key: row for row in withdrawn.filter(run_key__in=list(runs))}
    keyed = workspace.pseudonymizer
    for key, run in runs.items():
        if key not in found and (sought := _hashed(keyed, sought_marks(run))):
            # Later runs can repeat the same cached rows, or start at the same minute.
            zone = LARGEST_ZONE_S if run.engine == "nextflow" or has_local_clock(run) else 0
            begun = datetime.fromtimestamp(max((run.start_time or 0) - zone, 0), UTC)
            if row := withdrawn.filter(run_key__in=sought, created_at__gte=begun).first():
                found[key] = row
    return found


def _hashed(keyed: Pseudonymizer, texts: Iterable[str]) -> list[str]:
    return [keyed.pseudonym("mark", text) for text in texts]


def remember_values(overruled: Iterable[tuple[int, str, Metadata]]) -> None:
    """For each workspace and run key, the values that a member removed or replaced."""
    keyed = cache(_pseudonymizer)
    rows = [
        OverruledValue(workspace_id=workspace, run_key=run_key, digest=digest)
        for workspace, run_key, values in overruled
        for key, value in values.items()
        for digest in _digests(keyed(workspace), run_key, key, value)
    ]
    OverruledValue.objects.bulk_create(rows, ignore_conflicts=True)


class Overruled:
    """What members have removed from, or replaced in, the metadata of some runs."""

    def __init__(self, workspace: Workspace, run_keys: Collection[str]) -> None:
        self._pseudonymizer = workspace.pseudonymizer
        self._digests: dict[str, set[str]] = defaultdict(set)
        rows = OverruledValue.objects.filter(workspace=workspace, run_key__in=run_keys)
        for run_key, digest in rows.values_list("run_key", "digest"):
            self._digests[run_key].add(digest)
        self._synonyms: Mapping[str, tuple[str, str]] = synonyms() if self._digests else {}

    def __bool__(self) -> bool:
        return bool(self._digests)

    def keys_in(self, run_key: str, sent: Workflow) -> Iterator[str]:
        """A reader's value never returns to an edited key. A typed one does, unless it is one that was overruled."""
        if not (digests := self._digests.get(run_key)):
            return
        for key, value in sent.metadata.items():
            for name in (key, *(name for name, (into, _) in self._synonyms.items() if into == key)):
                of_key, of_value = _digests(self._pseudonymizer, run_key, name, value)
                if (of_key if key in sent.derived_keys else of_value) in digests:
                    yield key


def _digests(keyed: Pseudonymizer, run_key: str, key: str, value: MetadataValue) -> tuple[str, str]:
    # PostgreSQL returns a large whole float as an integer.
    text = spelled(int(value) if isinstance(value, float) and value.is_integer() else value)
    return keyed.pseudonym("edited", f"{run_key}\0{key}"), keyed.pseudonym(
        "overruled", f"{run_key}\0{key}\0{text}"
    )


def _pseudonymizer(workspace_id: int) -> Pseudonymizer:
    return Workspace.objects.get(pk=workspace_id).pseudonymizer
