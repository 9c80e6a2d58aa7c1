"""From an `nn.Module` to ONNX, and from the export back to a module that can be trained further."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy

import onnx
import torch
from torch import Tensor, nn

from encoders.inference import ExportedModule

# Tracing takes seconds, so each architecture is traced once in a process. Only the weights are swapped.
_traced: dict[str, onnx.ModelProto] = {}
# It warns of every optional library that is not installed.
logging.getLogger("torch.onnx").setLevel(logging.ERROR)


def export(
    module: nn.Module, example: Mapping[str, Tensor], dynamic_axes: Mapping[str, Sequence[int]]
) -> ExportedModule:
    """`example` has the arguments of `forward`, which returns a tensor or a tuple of them.

    The `dynamic_axes` of each argument may have any length later; in the example, give them at least 2.
    Modules with the same `repr` and shapes must compute alike: put other options in `extra_repr`.
    """
    module = deepcopy(module).cpu().eval()
    weights = {name: tensor.numpy() for name, tensor in module.state_dict().items()}
    key = repr((type(module), module, dynamic_axes, [(name, array.shape) for name, array in weights.items()]))
    if key not in _traced:
        _traced[key] = _trace(module, example, dynamic_axes)
    model = deepcopy(_traced[key])
    for initializer in model.graph.initializer:
        if initializer.name in weights:
            initializer.CopyFrom(onnx.numpy_helper.from_array(weights[initializer.name], initializer.name))
    return ExportedModule(model.SerializeToString(), weights)


def load_weights(module: nn.Module, exported: ExportedModule) -> None:
    module.load_state_dict({name: torch.tensor(array) for name, array in exported.weights.items()})


def _trace(
    module: nn.Module, example: Mapping[str, Tensor], dynamic_axes: Mapping[str, Sequence[int]]
) -> onnx.ModelProto:
    shapes = {name: dict.fromkeys(dynamic_axes.get(name, ()), torch.export.Dim.DYNAMIC) for name in example}
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module,
            kwargs={name: tensor.cpu() for name, tensor in example.items()},
            input_names=list(example),
            dynamic_shapes=shapes,
            optimize=False,  # which would fold weights into one another. ONNX Runtime does that as it loads
            verbose=False,
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this installation
    return model
