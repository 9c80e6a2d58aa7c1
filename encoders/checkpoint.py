"""A trained model as plain data, and that data as files: JSON and safetensors, never a pickle."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy


@dataclass
class StateDict:
    config: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def joined(cls, **children: "StateDict") -> "StateDict":
        arrays = {
            f"{name}/{key}": array for name, child in children.items() for key, array in child.arrays.items()
        }
        return cls({name: child.config for name, child in children.items()}, arrays)

    def child(self, name: str) -> "StateDict":
        """One of those that `joined` put together."""
        prefix = f"{name}/"
        arrays = {
            key.removeprefix(prefix): array for key, array in self.arrays.items() if key.startswith(prefix)
        }
        return StateDict(self.config[name], arrays)


def to_files(states: Mapping[str, StateDict]) -> dict[str, bytes]:
    files = {}
    for name, state in states.items():
        files[f"{name}.json"] = json.dumps(state.config).encode()
        arrays = {key: np.asarray(array, order="C") for key, array in state.arrays.items()}
        files[f"{name}.safetensors"] = safetensors.numpy.save(arrays)
    return files


def from_files(files: Mapping[str, bytes]) -> dict[str, StateDict]:
    names = [file.removesuffix(".json") for file in files if file.endswith(".json")]
    return {
        name: StateDict(
            json.loads(files[f"{name}.json"]), safetensors.numpy.load(files[f"{name}.safetensors"])
        )
        for name in names
    }
