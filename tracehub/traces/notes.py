"""What an upload says where it did other than store each run as it was sent."""

from collections.abc import Collection

from django.template.defaultfilters import pluralize

from tracehub.traces.standings import State

KEY_CHANGED = (
    "The pseudonym key has changed: this workspace had some of these runs under another. Send them with that key "
    "(--key-file), or add --new-key (new_key=true) to store the other runs under this one."
)
UNDER_ANOTHER_KEY = "this workspace had the run under another pseudonym key: send it with that key"


def _withdrawn(count: int) -> str:
    return (
        f"left out {_runs(count)} that {pluralize(count, 'was,were')} withdrawn. To undo that, "
        "tick Restore on a preview, or upload with --restore or ?restore=true"
    )


def _foreign(count: int) -> str:
    return (
        f"left out {_runs(count)} that other workspaces shared: a download does not make their traces yours. "
        "To move a trace, its owner exports it and withdraws it first"
    )


LEFT_OUT = {State.WITHDRAWN: _withdrawn, State.FOREIGN: _foreign}


def made_private(count: int) -> str:
    return f"{_runs(count)} that had been shared {pluralize(count, 'is,are')} now private"


def stop_early(count: int) -> str:
    return (
        f"took no runtime from {_runs(count)} that stopped before the last process of another run: "
        "upload again once it has ended, with its report (-with-report)"
    )


def edits_kept(keys: Collection[str]) -> str:
    return (
        f"metadata that was removed or edited on the hub stays so: {', '.join(sorted(keys))}. "
        "To set it again, use Enrich or `tracehub traces set`"
    )


def names_taken_back(kept_away: int, restored: int) -> list[str]:
    stay = (
        f"the names that were taken back from {_runs(kept_away)} stay away. To share them again, "
        "tick Restore on a preview, or upload with --restore or ?restore=true"
    )
    again = f"restored the names that had been taken back from {_runs(restored)}"
    return [note for note, count in ((stay, kept_away), (again, restored)) if count]


def values_replaced(count: int, keys: Collection[str]) -> str:
    return f"replaced the metadata of {_runs(count)} that the hub had already: {', '.join(sorted(keys))}"


def _runs(count: int) -> str:
    return f"{count:,} run{pluralize(count)}"
