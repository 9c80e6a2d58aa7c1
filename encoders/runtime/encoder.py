"""A trained graph encoder, evaluated in NumPy: for one small plan, torch's overhead is most of the cost."""

from dataclasses import asdict, dataclass

import numpy as np
from scipy.sparse import csr_array

from encoders.checkpoint import StateDict
from encoders.data import Graphs
from encoders.runtime.features import Features

_FEW_TASKS = 64  # up to here, a sparse matrix takes longer to build than it saves
_FURTHEST = 8  # standard deviations; it bounds what an outsized plan can do to the network


@dataclass(frozen=True)
class Form:
    """`published` is Trace-EC's encoder: three inputs a task, sums over parents, a mean over tasks.

    Ours also reads each task's surroundings and the plan's features, averages over parents, adds each
    layer's input to its output, and learns the runtime beside the embedding.
    """

    published: bool = False
    width: int = 64
    layers: int = 3
    max_degree: int = 2


PUBLISHED_FORM = Form(published=True, layers=4, max_degree=10)


@dataclass
class ByDegree:
    """A batch's tasks, sorted by their number of parents, so that each degree's weights meet one slice."""

    order: np.ndarray  # the original row of each sorted one
    places: np.ndarray  # the reverse
    counts: list[int]  # tasks of each degree
    parents: np.ndarray  # sorted rows, by ascending child
    degrees: np.ndarray

    @classmethod
    def of(cls, graphs: Graphs, max_degree: int) -> "ByDegree":
        capped = np.minimum(graphs.in_degrees, max_degree)
        order = capped.argsort(kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        parents = places[graphs.parents[places[graphs.children].argsort(kind="stable")]]
        counts = np.bincount(capped, minlength=max_degree + 1).tolist()
        return cls(order, places, counts, parents, graphs.in_degrees[order])

    def adjacency(self, *, average: bool) -> np.ndarray | csr_array:
        """The matrix that sums or averages each task's parents."""
        count = len(self.order)
        children = np.arange(count).repeat(self.degrees)
        shares = (1 / self.degrees[children] if average else np.ones(len(children))).astype(np.float32)
        if count > _FEW_TASKS:
            return csr_array(
                (shares, self.parents, np.append(0, self.degrees.cumsum())), shape=(count, count)
            )
        dense = np.zeros((count, count), np.float32)
        dense[children, self.parents] = shares
        return dense


@dataclass
class Scaling:
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, least: float) -> "Scaling":
        centre, deviation = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
        return cls(centre.astype(np.float32), np.maximum(deviation, least).astype(np.float32))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = (values[:, : len(self.centre)] - self.centre) / self.scale
        return np.minimum(np.maximum(scaled, -_FURTHEST), _FURTHEST)


@dataclass
class Encoder:
    form: Form
    weights: dict[str, np.ndarray]  # as `network.Network` names them
    tasks: Scaling
    plans: Scaling
    output: Scaling | None = None

    def encode(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Embeddings [plans, dimensions], and the level that each of the heads expects [plans, heads]."""
        graphs, weights = features.tasks, self.weights
        states = self._convolve(graphs)
        pooled = np.add.reduceat(states, graphs.offsets[:-1]) / graphs.sizes[:, None].astype(np.float32)
        if self.form.published:
            embeddings, levels = pooled, pooled[:, :0]
        else:
            peaks = np.maximum.reduceat(states, graphs.offsets[:-1])
            hidden = np.concatenate([pooled, peaks, self.plans(features.plans)], axis=1)
            hidden = _elu(hidden @ weights["hidden.weight"].T + weights["hidden.bias"])
            embeddings = hidden @ weights["embedding.weight"].T + weights["embedding.bias"]
            levels = _elu(embeddings) @ weights["heads.weight"].T + weights["heads.bias"]
        if self.output:
            embeddings = self.output(embeddings)
            embeddings /= np.sqrt((embeddings**2).sum(axis=1, keepdims=True)) + 1e-3
        return embeddings, levels

    def _convolve(self, graphs: Graphs) -> np.ndarray:
        batch = ByDegree.of(graphs, self.form.max_degree)
        gather = batch.adjacency(average=not self.form.published)
        states = self.tasks(graphs.nodes[batch.order])
        for layer in range(self.form.layers):
            weight, bias = self.weights[f"layers.{layer}.weight"], self.weights[f"layers.{layer}.bias"]
            inputs = np.concatenate([gather @ states, states], axis=1)
            outputs = np.empty((len(states), self.form.width), np.float32)
            start = 0
            for degree, count in enumerate(batch.counts):
                if count:
                    outputs[start : start + count] = (
                        inputs[start : start + count] @ weight[degree] + bias[degree]
                    )
                    start += count
            states = _elu(outputs) if self.form.published or not layer else states + _elu(outputs)
        return states[batch.places]

    def state_dict(self) -> StateDict:
        scalings = {
            name: StateDict(arrays=asdict(getattr(self, name))) for name in ("tasks", "plans", "output")
        }
        return StateDict.joined(network=StateDict(asdict(self.form), self.weights), **scalings)

    @classmethod
    def from_state_dict(cls, state: StateDict) -> "Encoder":
        network = state.child("network")
        scalings = [Scaling(**state.child(name).arrays) for name in ("tasks", "plans", "output")]
        return cls(Form(**network.config), network.arrays, *scalings)


def _elu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, np.exp(np.minimum(values, 0)) - 1)
