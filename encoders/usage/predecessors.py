"""What the finished tasks around a task have used."""

from typing import NamedTuple

import numpy as np

from encoders.usage.arrays import Array, Library
from encoders.usage.batches import Outcomes
from encoders.usage.columns import MEASURES
from encoders.usage.precedents import PEER_GROUPS

# The circles of tasks that are summarized for each task.
ITSELF, PARENTS, OTHER_ROOTS, RUN, *PEERS = CIRCLES = range(4 + PEER_GROUPS)
_MANY = 30  # finished tasks; more say no more


class Predecessors(NamedTuple):
    means: Array  # [tasks, circles, usage columns]: 0 where nothing is known
    known: Array  # [tasks, circles, usage columns]: 1 or 0
    log_counts: Array  # [tasks, circles, measures]: of the tasks behind the means

    @classmethod
    def of(cls, library: Library, outcomes: Outcomes, shown: Array) -> "Predecessors":
        """`shown`, [tasks, usage columns], is 1 where a task's usage may be seen."""
        joined, rows, sum_into, count = library.joined, library.rows, library.sum_into, len(shown)
        seen = joined([outcomes.usage * shown, shown])
        of_parents = sum_into(outcomes.children, rows(seen, outcomes.parents), count)
        at_root, peers = seen * outcomes.roots, outcomes.peers.reshape(-1)
        of_run = rows(sum_into(outcomes.owners, joined([at_root, seen]), count), outcomes.owners)
        of_run[:, : seen.shape[1]] -= at_root
        of_peers = sum_into(peers, joined([seen] * PEER_GROUPS).reshape(len(peers), -1), len(peers))
        circles = joined([seen, of_parents, of_run, rows(of_peers, peers).reshape(count, -1)])
        circles = circles.reshape(count, len(CIRCLES), 2, -1)
        sums, counts = circles[:, :, 0], circles[:, :, 1]
        return cls(
            sums / library.clip(counts, 1, None),
            library.clip(counts, None, 1),
            library.log(
                1 + library.clip(joined([counts[..., column, None] for column in MEASURES]), None, _MANY)
            ),
        )

    @classmethod
    def none(cls, tasks: int) -> "Predecessors":
        """Those of plans that have not begun. They have no columns: see `DagTransformer.before_the_run`."""
        nothing = np.empty((tasks, len(CIRCLES), 0))
        return cls(nothing, nothing, nothing)

    def of_tasks(self, tasks: np.ndarray) -> "Predecessors":
        return Predecessors(*(each[tasks] for each in self))
