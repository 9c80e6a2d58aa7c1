"""Attention over a task's precedents: what they used, weighed by how like this run theirs were."""

from dataclasses import dataclass

import numpy as np

from encoders.data import Graphs
from encoders.usage.arrays import NUMPY, Array, Library
from encoders.usage.batches import Encoding, in_parts
from encoders.usage.classes import CLASSES
from encoders.usage.columns import CPU_MEAN, QUANTITIES, RUNTIME_P90, USAGE
from encoders.usage.features import COMPARED_FEATURES
from encoders.usage.precedents import LEVELS, NONE, PER_LEVEL, precedent_keys
from encoders.usage.predecessors import OTHER_ROOTS, PARENTS, Predecessors

HEADS = 4
ANSWERS = 2 * CLASSES + len(QUANTITIES)
RECALLED = HEADS * (ANSWERS + 1)
TRAITS = COMPARED_FEATURES + 2 * 4

_COMPARED_USAGE = slice(CPU_MEAN, RUNTIME_P90 + 1, 2)  # mean cores, mean memory, short and long runtime
# Precedents that are all far off then add up to nothing.
_WEIGHT_OF_NONE = 0.01
_TASKS_AT_A_TIME = 2048


@dataclass
class PrecedentTable:
    """The tasks that can be precedents, in single precision. Row 0 stands for none."""

    traits: Array  # [1 + tasks, TRAITS]
    answers: Array  # [1 + tasks, ANSWERS]: the classes' shares, then the scaled quantities

    @classmethod
    def of(cls, graphs: Graphs, encoding: Encoding) -> "PrecedentTable":
        traits, answers = [np.zeros((1, TRAITS))], [np.zeros((1, ANSWERS))]
        for part in in_parts(graphs, _TASKS_AT_A_TIME):
            outcomes = encoding.outcomes(part, precedent_keys(part))
            before = Predecessors.of(NUMPY, outcomes, outcomes.known)
            traits.append(_traits(NUMPY, encoding.plan_scale(encoding.features(part)), before.means))
            shares = encoding.classes.soft_labels(part.nodes[:, USAGE]).reshape(len(part.nodes), -1)
            answers.append(np.hstack([shares, outcomes.usage[:, QUANTITIES]]))
        return cls(np.concatenate(traits, dtype=np.float32), np.concatenate(answers, dtype=np.float32))

    def before_the_run(self) -> "PrecedentTable":
        """See `DagTransformer.before_the_run`."""
        return PrecedentTable(self.traits[:, :COMPARED_FEATURES].copy(), self.answers)


def recall(
    library: Library,
    strictness: Array,
    level_bias: Array,
    plan: Array,
    precedents: Array,
    before: Predecessors,
    table: PrecedentTable,
) -> Array:
    """[tasks, HEADS, ANSWERS + 1]: the precedents' weighted answers, and how much weight they had."""
    count, rows = len(plan), precedents.reshape(-1)
    ours, comparable = _traits(library, plan, before.means), _traits(library, plan * 0 + 1, before.known)
    gaps = abs(library.rows(table.traits, rows).reshape(count, -1, ours.shape[1]) - ours[:, None])
    distances = (library.exp(2 * strictness) * comparable[:, None]) @ gaps.mT
    scores = level_bias[..., None] - distances.reshape(count, HEADS, LEVELS, PER_LEVEL)
    weights = library.exp(library.clip(scores, -30, None)).reshape(count, HEADS, -1)
    weights = weights * (precedents != NONE)[:, None]
    mass = weights.sum(2)[..., None] + _WEIGHT_OF_NONE
    answers = library.rows(table.answers, rows).reshape(count, -1, ANSWERS)
    return library.joined([weights @ answers / mass, library.log(mass) / 4])


def _traits(library: Library, plan: Array, usage: Array) -> Array:
    """What sets a task's run apart from others: the plan's size around it, and its parents' and the roots' usage."""
    around = (usage[:, circle, _COMPARED_USAGE] for circle in (PARENTS, OTHER_ROOTS))
    return library.joined([plan[:, :COMPARED_FEATURES], *around])
