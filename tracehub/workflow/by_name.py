"""Asking about a workflow by its name alone, so that stored runs supply the plan."""

from msgspec import Struct

from tracehub.workflow.estimate import Estimate
from tracehub.workflow.types import Metadata, Workflow


class KnownWorkflow(Struct):
    """A workflow that the asker may name. The counts are of the runs that could supply its plan."""

    name: str
    engine: str
    own_runs: int = 0
    shared_runs: int = 0
    accounts: int = 0  # that shared those


class WorkflowRequest(Struct, forbid_unknown_fields=True):
    """`metadata.workflow` is the name, and the other keys describe the next run."""

    metadata: Metadata
    with_timeline: bool = False


class WorkflowEstimate(Estimate, kw_only=True):
    """An estimate, with the plan that the hub chose for it."""

    plan: Workflow
    # Other branches and versions, whose tools a config covers too. None of them adds to this one's totals.
    variants: list["WorkflowEstimate"] = []
    # Tools that are known to be tasks' whole names. Nextflow qualifies the others' by their subworkflows.
    top_level_tools: list[str] = []
