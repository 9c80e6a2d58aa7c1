"""A trained model as plain data, and that data as files: JSON and safetensors, never a pickle."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy

# Told the stage's name, and the share of the whole that is done.
Progress = Callable[[str, float], None]


@dataclass
class Part:
    settings: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def joined(cls, **children: "Part") -> "Part":
        arrays = {
            f"{name}/{key}": array for name, child in children.items() for key, array in child.arrays.items()
        }
        return cls({name: child.settings for name, child in children.items()}, arrays)

    def child(self, name: str) -> "Part":
        """One of the parts that `joined` put together."""
        prefix = f"{name}/"
        arrays = {
            key.removeprefix(prefix): array for key, array in self.arrays.items() if key.startswith(prefix)
        }
        return Part(self.settings[name], arrays)


@dataclass
class TrainingReport:
    """What members and admins are shown. All of it is finite, and fit for JSON."""

    # On validation runs: metric -> method -> value. The new model is "model", the published one "current".
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    # Name -> one value an epoch.
    curves: dict[str, list[float]] = field(default_factory=dict)
    # Such as the class centres, the chosen radius and the number of validation runs.
    facts: dict[str, Any] = field(default_factory=dict)
    # Set, in words, where the new model is clearly worse than a baseline or the current one.
    objection: str | None = None


def to_files(parts: Mapping[str, Part]) -> dict[str, bytes]:
    files = {}
    for name, part in parts.items():
        files[f"{name}.json"] = json.dumps(part.settings).encode()
        arrays = {key: np.asarray(array, order="C") for key, array in part.arrays.items()}
        files[f"{name}.safetensors"] = safetensors.numpy.save(arrays)
    return files


def from_files(files: Mapping[str, bytes]) -> dict[str, Part]:
    names = [file.removesuffix(".json") for file in files if file.endswith(".json")]
    return {
        name: Part(json.loads(files[f"{name}.json"]), safetensors.numpy.load(files[f"{name}.safetensors"]))
        for name in names
    }
