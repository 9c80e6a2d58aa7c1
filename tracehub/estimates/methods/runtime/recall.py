from typing import NamedTuple

from tracehub.estimates.methods.runtime.beliefs import Belief
from tracehub.workflow.estimate import NearestCluster


class Recall(NamedTuple):
    """What a snapshot knows about one plan."""

    belief: Belief | None = None
    cluster: NearestCluster | None = None
    novel: bool = True
