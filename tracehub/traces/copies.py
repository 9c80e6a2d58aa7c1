"""Recognizing a run that another workspace shares already, as when a member passes on their export."""

from collections.abc import Mapping

from tracehub.accounts.models import Workspace
from tracehub.traces.models import KeyInUse, Trace
from tracehub.traces.pseudonym_keys import Facts, alike, keys_and_facts
from tracehub.workflow.types import Workflow


def shared_elsewhere(workspace: Workspace, runs: Mapping[str, Workflow]) -> set[str]:
    """The keys of those `runs`. Only the pool is asked, so the answer reveals no private trace."""
    own_key = workspace.pseudonymizer.key_id
    # A copy keeps the pseudonyms of the workspace that it came from.
    runs = {key: run for key, run in runs.items() if run.pseudonym_key_id != own_key}
    key_ids = {run.pseudonym_key_id for run in runs.values()}
    holders = KeyInUse.objects.filter(key_id__in=key_ids).exclude(workspace=workspace).values("workspace")
    found: set[str] = set()
    for holder in Workspace.objects.filter(pk__in=holders):
        its_keys = {holder.pseudonymizer.run_key(run): key for key, run in runs.items()}
        shared = Trace.objects.filter(workspace=holder, pooled=True, run_key__in=list(its_keys))
        found.update(its_keys[key] for key in shared.values_list("run_key", flat=True))
        # A run that came in parts is stored under its first part's id.
        rest = {run.run_id: key for key, run in runs.items() if run.run_id and key not in found}
        similar = alike(holder, [Facts.of(runs[key]) for key in rest.values()]).filter(pooled=True)
        found.update(rest[ids.run_id] for ids, _, _ in keys_and_facts(similar) if ids.run_id in rest)
    return found
