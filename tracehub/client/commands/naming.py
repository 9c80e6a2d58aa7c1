"""`names`, and the question that a first upload asks at a terminal."""

import os
import select
import sys
from contextlib import suppress

from tracehub.client.client import Client
from tracehub.client.commands.display import print_json, print_line
from tracehub.client.commands.messages import say
from tracehub.client.reading import Reading
from tracehub.workflow.shared_names import derived_names, tools_of, with_names

# A shell script that was started at a terminal has that terminal too, and nobody may be watching.
_ANSWER_WITHIN_S = 30
_LISTED = 6
_ANSWERS = {"y": True, "yes": True, "n": False, "no": False, "": False}
_GAIN = (
    "With the names of its tools and of a public pipeline, a run helps everyone who runs the same tools, in any "
    "pipeline or version, to a first estimate. Other members then see those names, which are often the tasks' own. "
    "You can take them back, and asking for an estimate never needs them."
)


def names(share: bool | None, *, as_json: bool) -> None:
    with Client() as client:
        workspace = client.workspace() if share is None else client.share_names(share)
    if as_json:
        print_json(workspace)
    elif workspace.share_names:
        print_line(
            f"Uploads to {workspace.name} share their tools' and public pipelines' names, "
            "except with --no-tool-names or a key of your own."
        )
    else:
        print_line(
            f"Uploads to {workspace.name} share names only with --tool-names. "
            "To take back a stored trace's: tracehub traces set ID --no-tool-names"
        )


def offer(client: Client, reading: Reading) -> None:
    """Asks a workspace's owner, until they have answered once."""
    if not _is_attended() or client.has_own_key:
        return
    workspace = client.workspace()
    if workspace.share_names is not None or not workspace.may_choose_names:
        return
    if not (first := reading.peek()) or not (tools := tools_of(first)):
        return
    found = [*map(str, derived_names(with_names(first)).values()), *tools]
    say(_GAIN)
    say(f"In this upload: {', '.join(found[:_LISTED])}{', ...' * (len(found) > _LISTED)}")
    if (share := _ask("Share such names on every upload of this workspace? [y/N] ")) is None:
        say("Neither yes nor no, so this upload shares no names.")
    else:
        client.share_names(share)
        say(f"To change that: tracehub names {'--no-share' if share else '--share'}")


def _is_attended() -> bool:
    streams = (sys.stdin, sys.stdout, sys.stderr)
    if os.name != "posix" or os.environ.get("CI") or not all(each and each.isatty() for each in streams):
        return False
    # A background job would be stopped for reading from its controlling terminal. Any other terminal raises.
    with suppress(OSError):
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


def _ask(question: str) -> bool | None:
    print(question, end="", file=sys.stderr, flush=True)
    line = sys.stdin.readline() if select.select([sys.stdin], [], [], _ANSWER_WITHIN_S)[0] else ""
    if not line:
        say("")
        return None
    return _ANSWERS.get(line.strip().lower())
