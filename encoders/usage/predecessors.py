"""What the finished tasks around a task have used."""

from typing import NamedTuple

import torch
from torch import Tensor

from encoders.usage.attention import sum_into
from encoders.usage.batches import Batch
from encoders.usage.precedents import PEER_GROUPS

# The circles of tasks that are summarized for each task.
ITSELF, PARENTS, OTHER_ROOTS, RUN, *PEERS = CIRCLES = range(4 + PEER_GROUPS)


class Predecessors(NamedTuple):
    means: Tensor  # [tasks, circles, usage columns]: 0 where nothing is known
    counts: Tensor  # [tasks, circles, usage columns]: of the tasks behind each mean

    @classmethod
    def of(cls, batch: Batch, shown: Tensor) -> "Predecessors":
        """`shown`, [tasks, usage columns], is 1 where a task's usage may be seen."""
        seen = torch.cat([batch.usage * shown, shown], 1)
        of_parents = sum_into(batch.children, seen.index_select(0, batch.parents), seen.shape[0])
        at_root = seen * batch.roots
        in_run = sum_into(batch.owners, torch.cat([at_root, seen], 1), batch.sizes.shape[0])
        of_roots, of_run = in_run.index_select(0, batch.owners).chunk(2, 1)
        peers = batch.peers.flatten()
        of_peers = sum_into(peers, seen.repeat(1, PEER_GROUPS).view(peers.shape[0], -1), peers.shape[0])
        of_peers = of_peers.index_select(0, peers).view(seen.shape[0], -1)
        circles = torch.cat([seen, of_parents, of_roots - at_root, of_run, of_peers], 1)
        sums, counts = circles.view(seen.shape[0], len(CIRCLES), -1).chunk(2, 2)
        return cls(sums / counts.clamp(min=1), counts)
