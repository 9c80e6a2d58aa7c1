"""The network."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu, normalize
from torch_geometric.nn import MFConv, global_max_pool, global_mean_pool


class Standardize(nn.Module):
    """Clipped z-scores, which bound what an outsized plan can do to the network."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, sample: np.ndarray) -> None:
        super().__init__()
        mean, deviation = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
        self.register_buffer("mean", torch.tensor(mean).float())
        self.register_buffer("deviation", torch.tensor(deviation).float().clamp(min=0.05))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.deviation).clamp(-8, 8)


class GraphEncoder(nn.Module):
    r"""After Trace-EC (Scheinert et al. 2021, "On the Potential of Execution Traces for Batch Processing
    Workload Optimization in Public Clouds"), on the MFConv of Duvenaud et al. 2015.

    A layer updates task :math:`i`, which has :math:`d` parents, and the tasks are then pooled:

    .. math::
        h_i' = h_i + \mathrm{ELU}(W_1^{(d)} h_i + W_2^{(d)} \mathrm{mean}_{j \to i} h_j)

        z = \mathrm{MLP}([\mathrm{mean}_i h_i, \max_i h_i, p])

    The residuals, the mean over parents, the maximum, the plan's features :math:`p` and the head that
    predicts the log runtime are not in the paper.

    Args:
        tasks, plans: samples of the two kinds of features, which set their number and their scale.

    Shapes:
        - input: `tasks` [tasks, task features], `edge_index` [2, edges] from parent to child,
          `batch` [tasks] with each task's plan, `plans` [plans, plan features]
        - output: embeddings of unit length [plans, dimensions], log runtimes [plans]
    """

    def __init__(
        self, tasks: np.ndarray, plans: np.ndarray, width: int = 64, layers: int = 3, dimensions: int = 16
    ) -> None:
        super().__init__()
        self.scale_tasks, self.scale_plans = Standardize(tasks), Standardize(plans)
        self.first = MFConv(tasks.shape[1], width, max_degree=2, aggr="mean")
        self.convs = nn.ModuleList(MFConv(width, width, max_degree=2, aggr="mean") for _ in range(layers - 1))
        self.project = nn.Sequential(
            nn.Linear(2 * width + plans.shape[1], 2 * width), nn.ELU(), nn.Linear(2 * width, dimensions)
        )
        self.head = nn.Linear(dimensions, 1)

    def forward(
        self, tasks: Tensor, edge_index: Tensor, batch: Tensor, plans: Tensor
    ) -> tuple[Tensor, Tensor]:
        states = elu(self.first(self.scale_tasks(tasks), edge_index))
        for conv in self.convs:
            states = states + elu(conv(states, edge_index))
        pooled = [pool(states, batch, plans.size(0)) for pool in (global_mean_pool, global_max_pool)]
        embeddings = self.project(torch.cat([*pooled, self.scale_plans(plans)], dim=1))
        return normalize(embeddings), self.head(elu(embeddings))[:, 0]
