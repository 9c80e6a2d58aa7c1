"""Plans that a browser asks about again and again. The hub keeps none: the page carries them, encrypted."""

import io
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec
import zstandard
from cryptography.fernet import InvalidToken
from msgspec.structs import replace

from tracehub import exports, formats
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Member
from tracehub.core.sealing import seal, unseal
from tracehub.formats.limits import Limits
from tracehub.formats.sources import sent_together
from tracehub.traces.raw_files import NamedFile
from tracehub.workflow.outcomes import as_plan
from tracehub.workflow.problems import Problem
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import MIB, format_bytes

# Someone is waiting, and a web process is doing the reading.
MAX_FILES_BYTES = 64 * MIB
_LIMITS = Limits(expanded_bytes=256 * MIB)
_MOST_READ = 200
_MOST_PLANS = 10
_MOST_SEALED_BYTES = 2 * MIB  # within Django's limit on a form's fields
_USE_COMMAND = "The tracehub command takes more."


class Reading(NamedTuple):
    plans: list[Workflow]  # the one to show, and then those that add tasks to its config
    runs: int
    has_more: bool
    problems: list[Problem]


class _Carried(msgspec.Struct, tag="carried plans"):
    workspace: int
    plans: list[Workflow]


def read_plans(files: Sequence[NamedFile]) -> Reading:
    """Raises `Refused`."""
    if sum(file.seek(0, io.SEEK_END) for _, file in files) > MAX_FILES_BYTES:
        raise Refused(
            f"The files are over this page's limit of {format_bytes(MAX_FILES_BYTES)}. {_USE_COMMAND}"
        )
    for _, file in files:
        file.seek(0)
    sources = sent_together([(name, partial(io.BytesIO, file.read())) for name, file in files])
    items = list(islice(formats.read(sources, limits=_LIMITS), _MOST_READ))
    runs = [item for item in items if isinstance(item, Workflow)]
    chosen = exports.choose_plans(runs)
    alike = [replace(as_plan(run), run_id=None) for run in chosen if run.engine == chosen[0].engine]
    problems = [item for item in items if isinstance(item, Problem)]
    return Reading(alike[:_MOST_PLANS], len(runs), len(items) == _MOST_READ, problems)


def seal_plans(member: Member, plans: Iterable[Workflow]) -> str:
    """Raises `Refused`."""
    sealed = seal(zstandard.compress(msgspec.msgpack.encode(_Carried(member.workspace_id, list(plans)))))
    if len(sealed) > _MOST_SEALED_BYTES:
        raise Refused(f"This plan is too large for a page. {_USE_COMMAND}")
    return sealed.decode()


def unseal_plans(member: Member, sealed: str) -> list[Workflow]:
    """Raises `Refused`."""
    try:
        carried = msgspec.msgpack.decode(zstandard.decompress(unseal(sealed.encode())), type=_Carried)
    except (InvalidToken, zstandard.ZstdError, msgspec.DecodeError):
        raise Refused("The page's plan can no longer be read. Choose its files again.") from None
    if carried.workspace != member.workspace_id:
        raise Refused("The plan was read in another workspace. Choose its files again.")
    return carried.plans
