"""Writing anonymized workflows as traces, each run once, and none that its workspace took back."""

import uuid
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec.structs import replace

from tracehub.traces import notes
from tracehub.traces.beginnings import correct_false_ends, without_false_ends
from tracehub.traces.changes import entered_pool, record_withdrawal, set_visibility
from tracehub.traces.models import KeyInUse, PoolChange, Trace, Upload, Visibility, WithdrawnRun, new_trace_id
from tracehub.traces.pseudonym_keys import keys_in_use
from tracehub.traces.removals import Overruled, remember_values
from tracehub.traces.rows import Written, write_rows
from tracehub.traces.same_runs import under_known_keys
from tracehub.traces.shared_names import without_names_taken_back
from tracehub.traces.standings import Run, Standing, State, standings, stored_traces
from tracehub.workflow.checks import check
from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.metadata import typed_metadata, with_merged_metadata, without_keys
from tracehub.workflow.outcomes import merge
from tracehub.workflow.types import Workflow


class KeyChanged(Exception):
    """The upload stops. The message is shown to its sender."""


@dataclass
class Stored:
    trace_ids: list[uuid.UUID] = field(default_factory=list)  # one for each distinct run, duplicates included
    accepted: int = 0
    left_out: int = 0
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def store(upload: Upload, runs: Sequence[Run]) -> Stored:
    """Call it in a transaction.

    Raises `IntegrityError` if another worker stores one of the same runs first, and `KeyChanged`.
    """
    result = Stored()
    runs = under_known_keys(upload.workspace, runs)
    # Locked first, so that a withdrawal that is under way has ended before the standings are read.
    known = stored_traces(Trace.objects.select_for_update(), upload.workspace, runs)
    standing = standings(upload.workspace, runs, known)
    runs = _admitted(upload, runs, standing, result)
    known = {key: known[key] for key, _ in runs if key in known}
    restored = [key for key, _ in runs if standing[key].state is State.WITHDRAWN]
    WithdrawnRun.objects.filter(workspace=upload.workspace, run_key__in=restored).delete()
    runs = _without_overruled(upload, runs, known, restored, result)
    runs, early = without_false_ends(upload.workspace, runs)
    if early:
        result.notes.append(notes.stop_early(early))
    runs, unnamed, renamed = without_names_taken_back(upload, runs)
    result.notes += notes.names_taken_back(unnamed, renamed)
    changed = _merge_all(known, runs, result)

    # Of two wishes for one run the more careful holds, so private data never joins a shared trace.
    exported = {key: run.exported for key, run in runs if run.exported}
    private = {key for key, _ in runs if Visibility.PRIVATE in (upload.visibility, standing[key].visibility)}
    private |= {key for key, run in runs if run.exported and run.exported.visibility == Visibility.PRIVATE}
    # Rising together, keys and ids go through their indexes in one sweep.
    new_keys = sorted(changed.keys() - known.keys())
    new_ids = sorted((new_trace_id() for _ in new_keys), key=attrgetter("int"))
    ids = {key: trace.id for key, trace in known.items()} | dict(zip(new_keys, new_ids, strict=True))
    rows = [
        Written(ids[key], key, run, key in private, exported[key].tags if key in exported else [])
        for key, run in changed.items()
    ]
    written = write_rows(upload, rows, known)
    if corrected := correct_false_ends(upload, changed.values()):
        result.notes.append(notes.stop_early(corrected))
    _note_replaced_values(upload, known, changed, result)

    to_hide = Trace.objects.filter(pk__in=[ids[key] for key in known if key in private])
    if hidden := set_visibility(to_hide, Visibility.PRIVATE):
        result.notes.append(notes.made_private(hidden))
    if shared := [
        ids[key] for key in changed if key not in private and (key not in known or known[key].pooled)
    ]:
        # A live summary comes again and again, and gives the models nothing to learn.
        live = {ids[key] for key, run in changed.items() if run.observed_at is not None}
        if taught := len(set(shared) - live):
            PoolChange.objects.create(traces=taught)
        entered_pool.send(Trace, ids=shared, contributors=[upload.contributor_id], at_hand=written)
    result.trace_ids = [ids[key] for key in dict(runs)]
    return result


def _admitted(
    upload: Upload, runs: Sequence[Run], standing: Mapping[str, Standing], result: Stored
) -> list[Run]:
    unwanted, wanted_back = set(upload.runs_left_out), set(upload.runs_restored)
    admitted, in_use = [], keys_in_use(upload.workspace)
    left_out: Counter[State] = Counter()
    for key, run in runs:
        state = standing[key].state
        if key in unwanted:
            result.left_out += 1
        elif state is State.REKEYED:
            # The other runs of such an upload were probably meant for the other key too, and to be private.
            if run.pseudonym_key_id not in in_use and not upload.new_key and not run.exported:
                raise KeyChanged(notes.KEY_CHANGED)
            result.faults.append(notes.UNDER_ANOTHER_KEY)
        elif state is State.FOREIGN or (
            state is State.WITHDRAWN and not upload.restore and key not in wanted_back
        ):
            left_out[state] += 1
        else:
            admitted.append((key, run))
    result.left_out += left_out.total()
    result.notes += [notes.LEFT_OUT[state](count) for state, count in left_out.items()]
    first_used = {str(run.pseudonym_key_id) for _, run in admitted} - in_use
    uses = [KeyInUse(workspace=upload.workspace, key_id=key_id) for key_id in sorted(first_used)]
    KeyInUse.objects.bulk_create(uses, ignore_conflicts=True)
    return admitted


def _without_overruled(
    upload: Upload, runs: Sequence[Run], known: Mapping[str, Trace], restored: Collection[str], result: Stored
) -> Sequence[Run]:
    """What was typed on the preview is no script's repeat, so it always counts."""
    overruled = Overruled(upload.workspace, [*known, *restored])
    if not overruled:
        return runs
    kept, missed = [], set()
    for key, run in runs:
        if names := set(overruled.keys_in(key, run)) - upload.metadata.keys():
            stored = known[key].metadata if key in known else {}
            missed |= {name for name in names if stored.get(name) != run.metadata[name]}
        kept.append((key, without_keys(run, names) if names else run))
    if missed:
        result.notes.append(notes.edits_kept(missed))
    return kept


def _merge_all(known: Mapping[str, Trace], runs: Sequence[Run], result: Stored) -> dict[str, Workflow]:
    """The runs that are new or have gained something."""
    latest = {
        key: replace(trace.unpack(), task_names=trace.task_names() or None) for key, trace in known.items()
    }
    changed: dict[str, Workflow] = {}
    for key, sent in runs:
        workflow = replace(sent, exported=None) if sent.exported else sent
        if (stored := latest.get(key)) is not None:
            try:
                if sent.exported and sent.exported.run_key:
                    # A copy of this very trace, whose tasks may go by other ids.
                    workflow = with_merged_metadata(stored, stored, workflow, sent_is_fuller=False)
                elif workflow != stored:
                    workflow = merge(stored, workflow)
                if workflow == stored:
                    continue
                check(workflow, stored=True)
            except InvalidWorkflow as fault:
                result.faults.append(f"joined with the stored run of the same id: {fault}")
                continue
        latest[key] = changed[key] = workflow
        result.accepted += 1
    return changed


def _note_replaced_values(
    upload: Upload, known: Mapping[str, Trace], changed: Mapping[str, Workflow], result: Stored
) -> None:
    """As after an edit, the models must forget a value that was typed over."""
    replaced = {}
    for key in known.keys() & changed.keys():
        typed = typed_metadata(changed[key])
        if old := {
            name: value for name, value in known[key].metadata.items() if typed.get(name, value) != value
        }:
            replaced[key] = old
    if replaced:
        record_withdrawal([known[key].id for key in replaced if known[key].pooled])
        remember_values(
            (upload.workspace_id, key, {name: old[name] for name in old.keys() & upload.metadata.keys()})
            for key, old in replaced.items()
        )
        result.notes.append(notes.values_replaced(len(replaced), set().union(*replaced.values())))
