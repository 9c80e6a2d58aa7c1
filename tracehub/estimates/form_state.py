"""Plans that a browser asks about again and again. The hub keeps none: the page's form holds them, encrypted."""

import io
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec
import zstandard
from cryptography.fernet import InvalidToken

from tracehub import exports, formats
from tracehub.accounts.errors import Refused
from tracehub.accounts.models import Member
from tracehub.core.encryption import seal, unseal
from tracehub.formats.limits import Limits
from tracehub.formats.sources import sent_together
from tracehub.traces.raw_files import NamedFile
from tracehub.workflow.problems import Problem
from tracehub.workflow.runs_at_hand import PlanAtHand, RunsAtHand
from tracehub.workflow.types import Workflow
from tracehub.workflow.units import MIB, format_bytes

# Someone is waiting, and a web process is doing the reading.
MAX_FILES_BYTES = 64 * MIB
_LIMITS = Limits(expanded_bytes=256 * MIB)
_MOST_READ = 2_000
_MOST_PLANS = 10
_MOST_SEALED_BYTES = 2 * MIB  # within Django's limit on a form's fields
_USE_COMMAND = "The tracehub command takes more."


class FormState(msgspec.Struct, tag="estimate form"):
    workspace: int
    plans: list[PlanAtHand]  # the one to show, and then those that add tasks to its config
    workflows_read: int
    is_partial: bool  # whether the files hold more than a page covers

    @property
    def runs(self) -> list[Workflow]:
        """The finished runs that count, each once."""
        return list(
            {msgspec.msgpack.encode(run): run for plan in self.plans for run in plan.past_runs}.values()
        )


class DroppedRuns(NamedTuple):
    state: FormState
    problems: list[Problem]


def read_files(member: Member, files: Sequence[NamedFile]) -> DroppedRuns:
    """Raises `Refused`."""
    if sum(file.seek(0, io.SEEK_END) for _, file in files) > MAX_FILES_BYTES:
        raise Refused(
            f"The files are over this page's limit of {format_bytes(MAX_FILES_BYTES)}. {_USE_COMMAND}"
        )
    for _, file in files:
        file.seek(0)
    sources = sent_together([(name, partial(io.BytesIO, file.read())) for name, file in files])
    items = list(islice(formats.read(sources, limits=_LIMITS), _MOST_READ))
    given = [item for item in items if isinstance(item, Workflow)]
    chosen = exports.choose_plans(given)
    alike = [plan for plan in chosen if plan.engine == chosen[0].engine]
    # Whether another user has a job of the same name decides its config, so their jobs stay together.
    names = {task.id for plan in alike[:_MOST_PLANS] for task in plan.tasks}
    namesakes = {
        plan.tasks[0].id: plan for plan in alike[_MOST_PLANS:] if plan.job_key and plan.tasks[0].id in names
    }
    plans = list(map(RunsAtHand(given).beside, [*alike[:_MOST_PLANS], *namesakes.values()]))
    is_partial = len(items) == _MOST_READ or len(plans) < len(chosen)
    problems = [item for item in items if isinstance(item, Problem)]
    return DroppedRuns(FormState(member.workspace_id, plans, len(given), is_partial), problems)


def seal_state(state: FormState) -> str:
    """Raises `Refused`."""
    sealed = seal(zstandard.compress(msgspec.msgpack.encode(state)))
    if len(sealed) > _MOST_SEALED_BYTES:
        raise Refused(f"This is too large for a page. Upload it, and estimate from its trace. {_USE_COMMAND}")
    return sealed.decode()


def unseal_state(member: Member, sealed: str) -> FormState:
    """Raises `Refused`."""
    try:
        state = msgspec.msgpack.decode(zstandard.decompress(unseal(sealed.encode())), type=FormState)
    except (InvalidToken, zstandard.ZstdError, msgspec.DecodeError):
        raise Refused("The page's plan can no longer be read. Choose its files again.") from None
    if state.workspace != member.workspace_id:
        raise Refused("The plan was read in another workspace. Choose its files again.")
    return state
