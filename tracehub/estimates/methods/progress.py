"""What the finished tasks of a running workflow say about the rest."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from math import log
from statistics import median

from tracehub.estimates.methods.distribution import Distribution, amount_of
from tracehub.estimates.methods.inputs import Graph
from tracehub.workflow.tools import stems
from tracehub.workflow.units import MIB

# Below these, start-up decides the figure, which then says little about the machines or the input.
_OVERHEADS = {"time": 10.0, "cores": 0.5, "memory": 128.0 * MIB}
# So many finished tasks count as much as the past runs do: one's own, and other labs'.
_INERTIA = {"time": (1.5, 2), "cores": (12, 6), "memory": (12, 4)}
_INERTIA_OF_A_KIND, _INERTIA_OF_A_TOOL = 2, 0.5


def at_this_runs_pace(
    plan: Graph,
    quantity: str,
    expected: Sequence[Distribution | None],
    borrowed: Sequence[bool],
    seen: Sequence[Sequence[float]],
) -> list[Distribution | None]:
    """`seen` is what each finished task measured, and `borrowed` whether other labs' runs gave its distribution.

    A task's gap is shrunk from that of its tool's finished tasks towards that of its kind, and then the whole run's.
    """
    overhead = _OVERHEADS[quantity] if plan.workflow.memory_unit == "bytes" or quantity != "memory" else 0.01
    kinds = [(role == "sample", is_borrowed) for role, is_borrowed in zip(plan.roles, borrowed, strict=True)]
    tools = [
        task.tool and (stems(task.tool)[-2:][0], kind)
        for task, kind in zip(plan.workflow.tasks, kinds, strict=True)
    ]
    gaps: dict[Hashable, list[float]] = defaultdict(list)
    for distribution, amounts, kind, tool in zip(expected, seen, kinds, tools, strict=True):
        if distribution and amounts:
            usual, actual = amount_of(distribution.log_quantiles[1]), median(amounts)
            if max(usual, actual) > overhead or not kind[1]:
                floor = overhead if kind[1] else overhead / 10
                for group in {kind[1], kind, tool} - {None}:
                    gaps[group].append(log(max(actual, floor) / max(usual, floor)))
    medians = {group: (median(each), len(each)) for group, each in gaps.items()}

    def shift(kind: tuple[bool, bool], tool: Hashable) -> float:
        gap = 0.0
        steps = [
            (kind[1], _INERTIA[quantity][kind[1]]),
            (kind, _INERTIA_OF_A_KIND),
            (tool, _INERTIA_OF_A_TOOL),
        ]
        for group, inertia in steps if kind[1] else steps[:1]:
            found, count = medians.get(group, (0, 0))
            gap += (found - gap) * count / (count + inertia)
        return gap

    return [
        each and each.shifted(shift(kind, tool))
        for each, kind, tool in zip(expected, kinds, tools, strict=True)
    ]
