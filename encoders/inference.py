"""A network as it is served: by ONNX Runtime, so that a process that only answers needs no torch."""

import os

import numpy as np

from encoders.checkpoint import StateDict

# Read when the library loads. Its official builds would otherwise report their use to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class ExportedModule:
    """What `export.export` makes of an `nn.Module`. Threads may share it."""

    def __init__(self, model: bytes, weights: dict[str, np.ndarray]) -> None:
        self.weights = weights  # the module's own state dict, from which training can go on
        self._model = model
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # it would keep the memory of the largest batch for good
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        """The arguments and the results of the module's `forward`, as arrays of the same types."""
        return self._session.run(None, inputs)

    def state_dict(self) -> StateDict:
        onnx = StateDict(arrays={"model": np.frombuffer(self._model, np.uint8)})
        return StateDict.joined(onnx=onnx, weights=StateDict(arrays=self.weights))

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "ExportedModule":
        return cls(state.child("onnx").arrays["model"].tobytes(), state.child("weights").arrays)
