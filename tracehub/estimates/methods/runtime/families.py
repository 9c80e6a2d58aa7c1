"""The shared runs of each workflow, by their settings: what lets others' metadata and sizes count.

A family is the runs with one `metadata.workflow` or, where they give none, one shape.
"""

from functools import lru_cache

import msgspec
import numpy as np

from encoders.checkpoint import StateDict
from encoders.statistics import find, ranks_within
from tracehub.estimates.methods.pooling import account_weights
from tracehub.estimates.methods.runtime.pool import Pool, Runs
from tracehub.estimates.methods.runtime.scaling import (
    MOST_CONFIGURATIONS,
    Configuration,
    Scaling,
    configurations,
)
from tracehub.estimates.methods.runtime.settings import NAME
from tracehub.workflow.fingerprints import hash_to_int
from tracehub.workflow.types import Metadata


def name_key(metadata: Metadata) -> int:
    """0 for a workflow with no name."""
    name = str(metadata.get(NAME, "")).strip().casefold()
    return hash_to_int([name.encode()]) if name else 0


def family_keys(pool: Pool, runs: Runs) -> np.ndarray:
    extras, positions = np.unique(runs.extras, return_inverse=True)
    names = np.array([name_key(pool.extras[extra]) for extra in extras.tolist()], np.int64)[positions]
    return np.where(names != 0, names, pool.plans.shapes[runs.plans])


def enriched(pool: Pool, runs: Runs) -> Runs:
    """The runs of those families that have a name, or metadata that varies."""
    keys = family_keys(pool, runs)
    _, firsts, families = np.unique(keys, return_index=True, return_inverse=True)
    varies = np.bincount(families, runs.extras != runs.extras[firsts][families]) > 0
    return runs[varies[families] | (keys != pool.plans.shapes[runs.plans])]


class Families:
    def __init__(self, keys: np.ndarray, offsets: np.ndarray, text: np.ndarray) -> None:
        """`text` holds a JSON list of configurations for each key, and is read only on demand."""
        self._arrays = {"keys": keys, "offsets": offsets, "text": text}
        self.scaling = lru_cache(maxsize=64)(
            lambda family: Scaling(
                msgspec.json.decode(
                    text[offsets[family] : offsets[family + 1]].data, type=list[Configuration]
                )
            )
        )

    @classmethod
    def of(cls, pool: Pool, runs: Runs) -> "Families":
        keys, families = np.unique(family_keys(pool, runs), return_inverse=True)
        weights = account_weights(runs.accounts, families)
        # Each account's newest runs come first, so that none can crowd out another.
        sources = np.unique(np.column_stack([families, runs.accounts]), axis=0, return_inverse=True)[1]
        ages = ranks_within(sources, -runs.lateness(sources)) * np.bincount(sources)[sources]
        order = np.lexsort((ages.round(1), families))
        texts = [
            _write(pool, runs[members], weights[members])
            for members in np.split(order, np.bincount(families).cumsum())[:-1]
        ]
        return cls(keys, np.cumsum([0, *map(len, texts)]), np.frombuffer(b"".join(texts), np.uint8))

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Each key's family, or -1."""
        return find(self._arrays["keys"], keys)

    def state_dict(self) -> StateDict:
        return StateDict(arrays=self._arrays)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Families":
        return cls(**state.arrays)


def _write(pool: Pool, runs: Runs, weights: np.ndarray) -> bytes:
    _, firsts, groups = np.unique(runs.configurations, return_index=True, return_inverse=True)
    groups = firsts.argsort().argsort()[groups]
    kept = groups < MOST_CONFIGURATIONS
    settings = pool.settings(runs[np.sort(firsts)[:MOST_CONFIGURATIONS]])
    return msgspec.json.encode(configurations(settings, groups[kept], runs.levels[kept], weights[kept]))
