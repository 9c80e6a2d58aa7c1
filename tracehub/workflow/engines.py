"""The engines that TraceHub knows, each with what the neutral code must know of its runs."""

from typing import NamedTuple


class Traits(NamedTuple):
    """They follow from an engine's name, so they hold for stored and hand-written traces too."""

    # A run is one job, known by its name and its user. Its requests say nothing of its work.
    lone_jobs: bool = False
    # Nothing closes the list of a run's rows, so a part of them looks like a whole run.
    open_list: bool = False
    # A task that is under way has no span yet, and its `measured` names the instances that have ended.
    lists_ended_instances: bool = False
    # A memory peak is that of the largest process, which is not that of a job with several.
    peaks_per_process: bool = False
    # A task takes more samples without running more often.
    fixed_instances: bool = False
    # Tasks run in executors that the whole run holds, and ask for nothing of their own.
    shares_executors: bool = False
    # `job_key` says which workflow a run is of, as many workflows have the same task names.
    keyed_workflows: bool = False
    # Its scheduler always grants a part of a core.
    parts_of_cores: bool = False
    # An attempt holds the memory that it requested. Its limit, `memory_granted`, may lie above that.
    limits_above_requests: bool = False


# Pages and messages name them in this order. Any other name is an engine of the user's own.
ENGINES = {
    "nextflow": Traits(lists_ended_instances=True),
    "snakemake": Traits(),
    "slurm": Traits(
        lone_jobs=True,
        open_list=True,
        lists_ended_instances=True,
        peaks_per_process=True,
        fixed_instances=True,
    ),
    "spark": Traits(fixed_instances=True, shares_executors=True),
    "argo": Traits(
        lists_ended_instances=True, keyed_workflows=True, parts_of_cores=True, limits_above_requests=True
    ),
    "airflow": Traits(keyed_workflows=True),
    "wfformat": Traits(),
    "pegasus": Traits(),
    "makeflow": Traits(),
    "alibaba": Traits(open_list=True),
}
_PLAIN = Traits()


def traits_of(engine: str) -> Traits:
    return ENGINES.get(engine.lower(), _PLAIN)
