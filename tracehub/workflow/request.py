"""A plan as it is put to the hub."""

from tracehub.workflow.types import Metadata, Workflow


class EstimateRequest(Workflow, kw_only=True, tag="tracehub/1"):
    """A plan, with what only an estimate reads. None of it is stored."""

    # Finished runs that count as the asker's own. Those of another workflow are passed over.
    past_runs: list[Workflow] = []
    # Where a past run serves as the plan under other metadata: what it ran with. Counts and inputs follow the change.
    original_metadata: Metadata | None = None
