"""What a snapshot tells the hub about its clusters."""

from msgspec import Struct

from tracehub.workflow.estimate import Quantiles


class ClusterSummary(Struct):
    id: int
    engine: str
    memory_unit: str
    size: int  # runs
    runtime_s: Quantiles | None
    plans: list[int]  # its fingerprints, the most typical first
    x: float  # its place on a flat map of the embedding
    y: float
