import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from encoders.data import GraphsBuilder
from encoders.usage.arrays import NUMPY
from encoders.usage.batches import Encoding
from encoders.usage.classes import ResourceClasses
from encoders.usage.columns import COLUMNS, USAGE
from encoders.usage.network import DagTransformer
from encoders.usage.precedents import PrecedentIndex, precedent_keys
from encoders.usage.predecessors import Predecessors
from encoders.usage.recall import PrecedentTable
from encoders.usage.settings import PUBLISHED_FORM, Settings
from encoders.usage.tensors import TORCH, on_device
from encoders.usage.weights import initial_weights
from tests.usage.making import HEAVY, LIGHT, chain, files_of
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.usage.rows import task_rows


@pytest.mark.parametrize("settings", [Settings(dropout=0), replace(PUBLISHED_FORM, dropout=0)])
def test_numpy_answers_as_torch_was_trained_to(runs, settings):
    builder = GraphsBuilder(COLUMNS)
    for run in map(Graph, [*runs[:20], chain(LIGHT, None, None), chain(HEAVY, LIGHT, None, None)]):
        builder.add(task_rows(run), run.dag.parents)
    graphs = builder.build()
    encoding = Encoding.fit(graphs, ResourceClasses.fit(graphs.nodes[:, USAGE], 1), settings)
    keys = precedent_keys(graphs)
    precedents = PrecedentIndex.of(keys, graphs.owners < 20).find(keys)
    inputs = [
        encoding.batch(graphs, encoding.features(graphs), precedents),
        encoding.outcomes(graphs, keys),
        PrecedentTable.of(graphs, encoding),
    ]
    torch.manual_seed(0)
    weights = {name: each + 0.1 * torch.randn_like(each) for name, each in initial_weights(settings).items()}

    def answers(library, weights, batch, outcomes, table):
        network = DagTransformer(settings, weights, library)
        before = Predecessors.of(library, outcomes, outcomes.known)
        return network.answer(batch, before, network.recall(batch.plan, batch.precedents, before, table))

    trained = answers(TORCH, weights, *(on_device(each, torch.device("cpu")) for each in inputs))
    served = answers(NUMPY, {name: each.numpy() for name, each in weights.items()}, *inputs)
    for ours, theirs in zip(served, trained, strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-3)


def test_a_process_that_only_answers_never_loads_torch(model, tmp_path):
    for name, content in files_of(model).items():
        (tmp_path / name).write_bytes(content)
    code = f"""
import pathlib, sys
from tests.usage.making import UsageModel, ask, chain, from_files
files = {{file.name: file.read_bytes() for file in pathlib.Path({str(tmp_path)!r}).iterdir()}}
model = UsageModel.from_state_dict(from_files(files)["usage"])
print(ask(chain(None, None, None), model)[1].cpu.resource_class, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["medium", "False"]
