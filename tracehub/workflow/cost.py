"""One plan on a table of machines: the question, and the hub's answer."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from tracehub.workflow.errors import InvalidWorkflow
from tracehub.workflow.estimate import Quantiles
from tracehub.workflow.limits import MAX_METADATA_TEXT_LENGTH, MAX_NUMBER
from tracehub.workflow.request import EstimateRequest
from tracehub.workflow.units import UNKNOWN

MAX_CHOICES = 1_000
_MAX_SCHEDULED_TASKS = 1_500_000  # over all choices
COUNTS_TRIED = 16  # at most, for a machine with no count
MAX_COUNT = 1_000_000  # of machines, and of one machine's cores
SURE = 0.9

_Count = Annotated[int, Meta(ge=1, le=MAX_COUNT)]
_Amount = Annotated[float, Meta(gt=0, le=MAX_NUMBER)]


class Machine(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A row of the user's table. The price, cores and memory (bytes) are one machine's."""

    machine_type: Annotated[str, Meta(min_length=1, max_length=MAX_METADATA_TEXT_LENGTH)]
    price_per_hour: Annotated[float, Meta(ge=0, le=MAX_NUMBER)]
    machine_count: _Count | None = None
    cores: _Count | None = None
    memory: _Amount | None = None


class CostRequest(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """None of it is stored. A plan with no tasks names a workflow, whose stored runs supply them."""

    plan: EstimateRequest
    machines: Annotated[list[Machine], Meta(min_length=1, max_length=MAX_CHOICES)]
    deadline_s: _Amount | None = None
    # The most that the run may hold at once, such as a quota.
    max_cores: Annotated[int, Meta(ge=1, le=10**12)] | None = None
    max_memory: _Amount | None = None
    as_recommended: bool = False  # with the recommended requests in place of the plan's


class Choice(Struct, kw_only=True, gc=False):
    machine_type: str
    machine_count: int
    runtime_s: Quantiles | None = None  # `None` without evidence, or where a task does not fit
    cost: float | None = None  # of all its machines for the median runtime, in the table's currency
    cost_range: Quantiles | None = None
    meets_deadline: float | None = None  # a probability; `None` with no deadline, or no evidence
    recommended: bool = False
    fits: bool = True
    warnings: list[str] = []


class CostComparison(Struct, kw_only=True, gc=False):
    run_id: str | None = None
    deadline_s: float | None = None
    advice: str  # which choice to take, or why there is none
    basis: str = ""
    warnings: list[str] = []
    choices: list[Choice]  # in the table's order

    @property
    def recommended(self) -> Choice | None:
        return next((choice for choice in self.choices if choice.recommended), None)

    @property
    def notes(self) -> dict[str, int]:
        """The choices' warnings, each once and numbered."""
        texts = dict.fromkeys(text for choice in self.choices for text in choice.warnings)
        return {text: number for number, text in enumerate(texts, 1)}


def check_machines(
    machines: Sequence[Machine], max_cores: int | None, max_memory: float | None, tasks: int
) -> None:
    """Raises `InvalidWorkflow`."""
    allowed = min(MAX_CHOICES, _MAX_SCHEDULED_TASKS // max(tasks, 1))
    if sum(1 if machine.machine_count else COUNTS_TRIED for machine in machines) > allowed:
        cause = f"more than this plan's limit of {allowed:,} choices; a row with no machine_count is {COUNTS_TRIED}"
        raise InvalidWorkflow(cause, field="machines")
    for column, most in (("cores", max_cores), ("memory", max_memory)):
        if most and not all(getattr(machine, column) for machine in machines):
            raise InvalidWorkflow(f"a limit on {column} needs each machine's {column}", field="machines")


def format_cost(cost: float | None) -> str:
    if cost is None:
        return UNKNOWN
    return f"{cost:,.0f}" if cost >= 1000 else f"{cost:.2f}" if cost >= 1 or not cost else f"{cost:#.3g}"


def format_chance(chance: float | None) -> str:
    """Rounded down, so that only what is `SURE` reads so. No estimate knows its last percent."""
    if chance is None:
        return UNKNOWN
    return ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{int(round(100 * chance, 6))}%"
