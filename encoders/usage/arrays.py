"""The network is written once, for two array libraries: torch trains it, and NumPy answers with it.

One plan is so small that the number of calls decides the time, and a call costs NumPy a third of what it
costs torch. What both spell alike (`@`, `reshape`, slices) is used directly, and the rest is named here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = Any  # of either library
NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Library:
    exp: Callable[[Array], Array]
    log: Callable[[Array], Array]
    sin: Callable[[Array], Array]
    relu: Callable[[Array], Array]
    # Values, least, most. Either bound may be `None`.
    clip: Callable[[Array, float | None, float | None], Array]
    # Side by side, along the last dimension.
    joined: Callable[[list[Array]], Array]
    # The dot products along the last dimension.
    dot: Callable[[Array, Array], Array]
    # A table, and which of its rows.
    rows: Callable[[Array, Array], Array]
    # Receivers [rows], values [rows, columns] and a count -> [count, columns].
    sum_into: Callable[[Array, Array, int], Array]
    # Tasks [(members), tasks, inputs], weight [members, inputs, outputs] and bias -> [members, tasks, outputs].
    linear: Callable[[Array, Array, Array], Array]
    # Layer normalization, with no gain or bias.
    normalized: Callable[[Array], Array]
    # Dropout of this share, which only training does.
    dropped: Callable[[Array, float], Array]


def clip(values: np.ndarray, least: float | None, most: float | None) -> np.ndarray:
    """`np.clip` takes longer to check its arguments than to clip a plan."""
    if least is not None:
        values = np.maximum(values, least)
    return values if most is None else np.minimum(values, most)


def sum_into(receivers: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    columns = values.shape[1]
    cells = np.arange(count * columns).reshape(count, columns).take(receivers, 0)
    return np.bincount(cells.ravel(), values.ravel(), count * columns).reshape(count, columns)


def _linear(tasks: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    result = tasks @ weight
    result += bias
    return result


def _normalized(tasks: np.ndarray) -> np.ndarray:
    width = tasks.shape[-1]
    centred = tasks - (np.einsum("...i->...", tasks) / width)[..., None]
    centred *= ((np.vecdot(centred, centred) / width + NORM_EPSILON) ** -0.5)[..., None]
    return centred


NUMPY = Library(
    exp=np.exp,
    log=np.log,
    sin=np.sin,
    relu=lambda values: np.maximum(values, 0.0),
    clip=clip,
    joined=lambda parts: np.concatenate(parts, -1),
    dot=np.vecdot,
    rows=lambda table, chosen: table.take(chosen, 0),
    sum_into=sum_into,
    linear=_linear,
    normalized=_normalized,
    dropped=lambda values, share: values,
)
