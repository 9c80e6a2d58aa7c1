"""A trained DAG-Transformer with all that it needs to answer. It runs without torch."""

from dataclasses import dataclass, field

import numpy as np

from encoders.checkpoint import StateDict
from encoders.dag_transformer.calibration import TaskPredictions, UsageCalibration
from encoders.dag_transformer.classes import RESOURCES
from encoders.dag_transformer.inputs import InputEncoder, all_features, in_batches
from encoders.dag_transformer.retrieval import task_hashes
from encoders.dag_transformer.support import Support
from encoders.dag_transformer.trees import rows_for_trees
from encoders.data import Graphs
from encoders.gbdt import BoostedTrees
from encoders.inference import ExportedModule

_TASKS_AT_A_TIME = 512


@dataclass
class UsagePredictor:
    encoder: InputEncoder
    support: Support
    network: ExportedModule
    # By resource. For the next tasks of a running workflow, their probabilities are averaged with the network's.
    trees: dict[str, BoostedTrees]
    calibration: UsageCalibration = field(default_factory=UsageCalibration)

    def predict(self, graphs: Graphs) -> TaskPredictions:
        """For every task, given the usage that `graphs` holds of the finished ones."""
        return TaskPredictions.joined(
            [self._predict(batch) for batch in in_batches(graphs, _TASKS_AT_A_TIME)]
        )

    def _predict(self, graphs: Graphs) -> TaskPredictions:
        encoder, features = self.encoder, all_features(graphs)
        inputs = encoder.inputs(graphs, features, encoder.index.search(task_hashes(graphs)))
        logits, scaled, summary = self.network(**inputs)
        odds, targets = np.exp(logits.clip(-30, 30)), encoder.target.inverse_transform(scaled)
        predictions = self.calibration.apply(TaskPredictions(odds, targets[:, :2], np.sort(targets[:, 2:])))
        if self.trees and len(rows := rows_for_trees(graphs)):
            table = encoder.tree_inputs(features, rows, summary[rows])
            for resource, trees in self.trees.items():
                ours = predictions.probabilities[:, RESOURCES.index(resource)]
                ours[rows] = (ours[rows] + trees.predict(table)) / 2
        return predictions

    def state_dict(self) -> StateDict:
        return StateDict.joined(
            encoder=self.encoder.state_dict(),
            support=StateDict(arrays=vars(self.support)),
            network=self.network.state_dict(),
            trees=StateDict.joined(**{name: trees.state_dict() for name, trees in self.trees.items()}),
            calibration=StateDict(arrays=vars(self.calibration)),
        )

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "UsagePredictor":
        trees = state.child("trees")
        return cls(
            InputEncoder.from_state_dict(state.child("encoder")),
            Support(**state.child("support").arrays),
            ExportedModule.from_state_dict(state.child("network")),
            {name: BoostedTrees.from_state_dict(trees.child(name)) for name in trees.config},
            UsageCalibration(**state.child("calibration").arrays),
        )
