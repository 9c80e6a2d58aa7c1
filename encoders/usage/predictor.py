"""A trained DAG-Transformer for one engine and memory unit, with all that it needs to answer."""

from dataclasses import asdict, dataclass

import numpy as np
import torch

from encoders.graphs import Graphs
from encoders.parts import Part
from encoders.usage.answers import Answers, Calibration
from encoders.usage.batches import Batch, Encoding, in_parts
from encoders.usage.classes import ResourceClasses
from encoders.usage.clues import clues, next_tasks
from encoders.usage.columns import QUANTITIES
from encoders.usage.features import Scale
from encoders.usage.network import DagTransformer
from encoders.usage.precedents import PER_LEVEL, PrecedentIndex, precedent_keys
from encoders.usage.recall import Memory
from encoders.usage.settings import Settings
from encoders.usage.trees import ClassTrees

_TASKS_AT_A_TIME = 512
# It takes about this many different DAGs before what they teach holds for a task without precedent.
_SHAPES_TO_GENERALIZE = 20


@dataclass
class Predictor:
    encoding: Encoding
    network: DagTransformer
    index: PrecedentIndex
    memory: Memory
    calibration: Calibration
    usual: Answers  # one row: the classes' shares and the quantities of all training tasks
    shapes: int
    trees: ClassTrees | None = None

    def __post_init__(self) -> None:
        # In single precision the order of a sum would show in the last digit that users see.
        self.network.double().eval()
        self.memory = Memory(self.memory.traits.double(), self.memory.answers.double())

    def predict(self, graphs: Graphs) -> Answers:
        """For every task, given the usage that `graphs` holds of the finished ones."""
        return Answers.joined([self._predict(part) for part in in_parts(graphs, _TASKS_AT_A_TIME)])

    def _predict(self, graphs: Graphs) -> Answers:
        keys = precedent_keys(graphs)
        precedents = self.index.find(keys)
        batch = self.encoding.batch(graphs, keys, precedents, np.float64)
        with torch.inference_mode():
            logits, scaled = self.network(batch, batch.known, self.memory)
        scale = self.encoding.usage_scale
        logs = scale.restore(scaled.numpy().mean(0), QUANTITIES)
        answers = self.calibration.apply(logits.numpy().mean(0), logs)
        if self.trees and len(asked := next_tasks(graphs)):
            found = self.clues(graphs, asked, batch)
            answers.probabilities[asked] = self.trees.blend(answers.probabilities[asked], found)
        if self.encoding.settings.precedents:
            unprecedented = (precedents[:, 0] | precedents[:, PER_LEVEL]) == 0
            doubt = _SHAPES_TO_GENERALIZE**2 / (_SHAPES_TO_GENERALIZE**2 + self.shapes**2)
            answers = answers.mixed(self.usual, unprecedented * doubt)
        return answers

    @torch.inference_mode()
    def clues(self, graphs: Graphs, asked: np.ndarray, batch: Batch) -> np.ndarray:
        assert self.network.recall is not None
        return clues(graphs, asked, batch, self.encoding, self.network.recall, self.memory)

    def to_part(self) -> Part:
        encoding = self.encoding
        weights = {name: tensor.float().numpy() for name, tensor in self.network.state_dict().items()}
        return Part.joined(
            facts=Part({"settings": asdict(encoding.settings), "shapes": self.shapes}),
            network=Part(arrays=weights),
            memory=Part(arrays={name: rows.float().numpy() for name, rows in vars(self.memory).items()}),
            index=Part(arrays=vars(self.index)),
            plan_scale=Part(arrays=vars(encoding.plan_scale)),
            usage_scale=Part(arrays=vars(encoding.usage_scale)),
            calibration=Part(arrays=vars(self.calibration)),
            usual=Part(arrays=vars(self.usual)),
            trees=self.trees.to_part() if self.trees else Part(),
        )

    @classmethod
    def from_part(cls, part: Part, classes: ResourceClasses) -> "Predictor":
        def arrays(name: str) -> dict[str, np.ndarray]:
            return part.child(name).arrays

        def tensors(name: str) -> dict[str, torch.Tensor]:
            return {key: torch.tensor(array) for key, array in arrays(name).items()}

        facts = part.child("facts").settings
        settings = Settings(**facts["settings"])
        network = DagTransformer(settings)
        network.load_state_dict(tensors("network"))
        return cls(
            Encoding(settings, classes, Scale(**arrays("plan_scale")), Scale(**arrays("usage_scale"))),
            network,
            PrecedentIndex(**arrays("index")),
            Memory(**tensors("memory")),
            Calibration(**arrays("calibration")),
            Answers(**arrays("usual")),
            facts["shapes"],
            ClassTrees.from_part(part.child("trees")) or None,
        )
