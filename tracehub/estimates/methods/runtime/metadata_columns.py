"""Metadata as columns for the trees, so that a key also counts across different plans."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import nan
from statistics import fmean

import numpy as np

from tracehub.estimates.methods.runtime.settings import is_number
from tracehub.workflow.types import Metadata

_MOST_KEYS = 24
_LEAST_RUNS = 5


@dataclass
class MetadataColumns:
    # By key: nothing if it is numeric, and otherwise the mean level of each common value.
    keys: dict[str, dict[str, float]]

    @classmethod
    def of(cls, runs: list[Metadata], levels: np.ndarray) -> "MetadataColumns":
        counts = Counter(key for metadata in runs for key in metadata)
        keys = {}
        for key in sorted(counts, key=lambda key: (-counts[key], key))[:_MOST_KEYS]:
            by_text = defaultdict(list)
            for metadata, level in zip(runs, levels.tolist(), strict=True):
                if key in metadata and not is_number(metadata[key]):
                    by_text[str(metadata[key])].append(level)
            keys[key] = {text: fmean(seen) for text, seen in by_text.items() if len(seen) >= _LEAST_RUNS}
        return cls(keys)

    def encode(self, runs: Iterable[Metadata]) -> np.ndarray:
        rows = [
            [
                value if is_number(value := metadata.get(key)) else texts.get(str(value), nan)
                for key, texts in self.keys.items()
            ]
            for metadata in runs
        ]
        return np.array(rows, np.float32)
