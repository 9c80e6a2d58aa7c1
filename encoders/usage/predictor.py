"""A trained DAG-Transformer for one engine and memory unit, with all that it needs to answer."""

from dataclasses import asdict, dataclass

import numpy as np

from encoders.checkpoint import StateDict
from encoders.data import Graphs
from encoders.usage.answers import Answers, Calibration
from encoders.usage.arrays import NUMPY
from encoders.usage.batches import Encoding, in_parts
from encoders.usage.classes import ResourceClasses
from encoders.usage.clues import clues, next_tasks
from encoders.usage.columns import QUANTITIES, USAGE
from encoders.usage.features import Scale
from encoders.usage.network import DagTransformer
from encoders.usage.precedents import NONE, PER_LEVEL, PrecedentIndex, precedent_keys
from encoders.usage.predecessors import Predecessors
from encoders.usage.recall import PrecedentTable
from encoders.usage.settings import Settings
from encoders.usage.trees import ClassTrees

_TASKS_AT_A_TIME = 512
# It takes about this many different DAGs before what they teach holds for a task without precedent.
_SHAPES_TO_GENERALIZE = 20


@dataclass
class Predictor:
    encoding: Encoding
    weights: dict[str, np.ndarray]
    index: PrecedentIndex
    table: PrecedentTable
    calibration: Calibration
    usual: Answers  # one row: the classes' shares and the quantities of all training tasks
    shapes: int
    trees: ClassTrees | None = None

    def __post_init__(self) -> None:
        # In single precision the order of a sum would show in the last digit that users see.
        weights = {name: array.astype(np.float64) for name, array in self.weights.items()}
        self._network = DagTransformer(self.encoding.settings, weights, NUMPY)
        self._before_the_run = self._network.before_the_run(), self.table.before_the_run()

    def predict(self, graphs: Graphs) -> Answers:
        """For every task, given the usage that `graphs` holds of the finished ones."""
        return Answers.joined([self._predict(part) for part in in_parts(graphs, _TASKS_AT_A_TIME)])

    def _predict(self, graphs: Graphs) -> Answers:
        keys = precedent_keys(graphs)
        precedents, features = self.index.find(keys), self.encoding.features(graphs)
        batch = self.encoding.batch(graphs, features, precedents)
        if begun := not np.isnan(graphs.nodes[:, USAGE]).all():
            network, table, before = self._network, self.table, self._predecessors(graphs, keys)
        else:
            (network, table), before = self._before_the_run, Predecessors.none(len(keys))
        recalled = network.recall(batch.plan, precedents, before, table)
        logits, scaled = (each.sum(0) / len(each) for each in network.answer(batch, before, recalled))
        answers = self.calibration.apply(logits, self.encoding.usage_scale.restore(scaled, QUANTITIES))
        if recalled is None:
            return answers
        if self.trees and begun and len(asked := next_tasks(graphs)):
            found = clues(graphs, features, asked, before.of_tasks(asked), recalled[asked], self.encoding)
            answers.probabilities[asked] = self.trees.blend(answers.probabilities[asked], found)
        unprecedented = (precedents[:, 0] | precedents[:, PER_LEVEL]) == NONE
        doubt = _SHAPES_TO_GENERALIZE**2 / (_SHAPES_TO_GENERALIZE**2 + self.shapes**2)
        return answers.mixed(self.usual, unprecedented * doubt)

    def clues(
        self, graphs: Graphs, keys: np.ndarray, asked: np.ndarray, precedents: np.ndarray
    ) -> np.ndarray:
        """What the trees would read about the `asked` tasks, if these were their precedents."""
        features, before = self.encoding.features(graphs), self._predecessors(graphs, keys).of_tasks(asked)
        plan = self.encoding.plan_scale(features[asked])
        recalled = self._network.recall(plan, precedents, before, self.table)
        assert recalled is not None
        return clues(graphs, features, asked, before, recalled, self.encoding)

    def _predecessors(self, graphs: Graphs, keys: np.ndarray) -> Predecessors:
        outcomes = self.encoding.outcomes(graphs, keys)
        return Predecessors.of(NUMPY, outcomes, outcomes.known)

    def state_dict(self) -> StateDict:
        encoding = self.encoding
        return StateDict.joined(
            facts=StateDict({"settings": asdict(encoding.settings), "shapes": self.shapes}),
            network=StateDict(arrays=self.weights),
            memory=StateDict(arrays=vars(self.table)),  # as snapshots name it
            index=StateDict(arrays=vars(self.index)),
            plan_scale=StateDict(arrays=vars(encoding.plan_scale)),
            usage_scale=StateDict(arrays=vars(encoding.usage_scale)),
            calibration=StateDict(arrays=vars(self.calibration)),
            usual=StateDict(arrays=vars(self.usual)),
            trees=self.trees.state_dict() if self.trees else StateDict(),
        )

    @classmethod
    def from_state_dict(cls, state: StateDict, classes: ResourceClasses) -> "Predictor":
        def arrays(name: str) -> dict[str, np.ndarray]:
            return state.child(name).arrays

        facts = state.child("facts").config
        settings = Settings(**facts["settings"])
        return cls(
            Encoding(settings, classes, Scale(**arrays("plan_scale")), Scale(**arrays("usage_scale"))),
            arrays("network"),
            PrecedentIndex(**arrays("index")),
            PrecedentTable(**arrays("memory")),
            Calibration(**arrays("calibration")),
            Answers(**arrays("usual")),
            facts["shapes"],
            ClassTrees.from_state_dict(state.child("trees")) or None,
        )
