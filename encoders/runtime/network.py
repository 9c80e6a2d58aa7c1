"""The graph encoder as torch trains it. `encoder.Encoder` evaluates the same weights."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, elu

from encoders.data import Graphs
from encoders.device import mixed_precision
from encoders.runtime.encoder import ByDegree, Form

_HIDDEN = 128
_DIMENSIONS = 16  # few enough for a k-d tree to beat a scan


@dataclass
class Batch:
    """Graphs collated once, on the device. Tasks are sorted by their number of parents."""

    tasks: Tensor  # [tasks, features]
    plans: Tensor  # [plans, features]
    parents: Tensor  # [edges]
    children: Tensor  # [edges]
    degrees: Tensor  # [tasks, 1], at least 1
    owners: Tensor  # [tasks]
    sizes: Tensor  # [plans, 1]
    counts: list[int]

    @classmethod
    def of(cls, graphs: Graphs, plans: np.ndarray, max_degree: int, device: torch.device) -> "Batch":
        batch = ByDegree.of(graphs, max_degree)
        children = np.arange(len(batch.order)).repeat(batch.degrees)
        degrees = np.maximum(batch.degrees, 1)[:, None].astype(np.float32)
        arrays = [graphs.nodes[batch.order], plans, batch.parents, children, degrees]
        arrays += [graphs.owners[batch.order], graphs.sizes[:, None]]
        tensors = [torch.as_tensor(array, device=device) for array in arrays]
        return cls(*tensors, counts=batch.counts)  # type: ignore[misc, arg-type]


class SortedMFConv(nn.Module):
    """MFConv (Duvenaud et al. 2015): x'_i = W1[d] x_i + W2[d] sum_j x_j + b[d], over the d parents j of i.

    It equals torch_geometric's, but takes tasks sorted by degree: one product a degree, and no indexing.
    `weight` is [max_degree + 1, 2 * inputs, outputs], with W2 above W1.
    """

    def __init__(self, inputs: int, outputs: int, max_degree: int, *, average: bool) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(max_degree + 1, 2 * inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(max_degree + 1, outputs).uniform_(-bound, bound))
        self.average = average

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        gathered = torch.zeros_like(states).index_add_(
            0, batch.children, states.index_select(0, batch.parents)
        )
        inputs = torch.cat([gathered / batch.degrees if self.average else gathered, states], dim=1)
        slices = zip(self.bias.unbind(), inputs.split(batch.counts), self.weight.unbind(), strict=True)
        return torch.cat([torch.addmm(bias, rows, weight) for bias, rows, weight in slices])


class Network(nn.Module):
    def __init__(self, form: Form, task_features: int, plan_features: int, heads: int) -> None:
        super().__init__()
        self.form = form
        self.layers = nn.ModuleList(
            SortedMFConv(inputs, form.width, form.max_degree, average=not form.published)
            for inputs in [task_features] + [form.width] * (form.layers - 1)
        )
        if not form.published:
            self.hidden = nn.Linear(2 * form.width + plan_features, _HIDDEN)
            self.embedding = nn.Linear(_HIDDEN, _DIMENSIONS)
            self.heads = nn.Linear(_DIMENSIONS, heads)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Embeddings [plans, dimensions] and, unless the form is the published one, levels [plans, heads]."""
        states = batch.tasks
        # Only the layers' products: 16 bits can neither sum a large plan's tasks nor hold a level to a percent.
        with mixed_precision(states.device):
            for depth, layer in enumerate(self.layers):
                outputs = elu(layer(states, batch).float())
                states = outputs if self.form.published or not depth else states + outputs
        blank = states.new_zeros(len(batch.sizes), self.form.width)
        pooled = blank.index_add(0, batch.owners, states) / batch.sizes
        if self.form.published:
            return dropout(pooled, 0.5, self.training), None
        owners = batch.owners[:, None].expand_as(states)
        peaks = blank.scatter_reduce(0, owners, states, "amax", include_self=False)
        embeddings = self.embedding(elu(self.hidden(torch.cat([pooled, peaks, batch.plans], dim=1))))
        return embeddings, self.heads(elu(embeddings))
