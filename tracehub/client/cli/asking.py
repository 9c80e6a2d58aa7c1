"""The options of `estimate`, `cost` and `report`."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from tracehub.client.cli.options import (
    Cores,
    Inputs,
    Json,
    KeyFile,
    Memory,
    Meta,
    Paths,
    PlanOnly,
    PlanPaths,
    PlanToolNames,
    Samples,
    WorkflowName,
)
from tracehub.client.errors import ClientError

_REGRESSION = 3  # as an exit code: 1 is any other failure, and 2 a wrong use of options


class _By(Enum):
    WORKFLOW = "workflow"
    USER = "user"
    ACCOUNT = "account"
    TASK = "task"


def _named(paths: list[Path] | None, workflow: str | None) -> dict[str, Any]:
    if not paths and workflow is None:
        raise typer.BadParameter("give a PATH, before any --input, or --workflow NAME")
    return {} if workflow is None else {"workflow": workflow}


def estimate(
    paths: PlanPaths = None,
    workflow: WorkflowName = None,
    inputs: Inputs = None,
    samples: Samples = None,
    cores: Cores = None,
    memory: Memory = None,
    meta: Meta = None,
    engine: Annotated[
        str | None,
        typer.Option(
            "--as", metavar="ENGINE", help="Print this engine's config, such as nextflow, snakemake or slurm."
        ),
    ] = None,
    max_cpus: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="With --as: the most cores.")
    ] = None,
    max_memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="With --as: the most memory, such as 128GB.")
    ] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="With --as: the longest time, such as 48h.")
    ] = None,
    plan_only: PlanOnly = False,
    tasks: Annotated[
        bool, typer.Option("--tasks", help="Show every task, however many workflows there are.")
    ] = False,
    tool_names: PlanToolNames = False,
    key_file: KeyFile = None,
    as_json: Json = False,
) -> None:
    """Learn how long a run will take, and what each task needs."""
    from tracehub.client.commands import estimating, files
    from tracehub.client.what_if import what_if

    if engine is None and (max_cpus or max_memory or max_time):
        raise ClientError("--max-cpus, --max-memory and --max-time cap a config: add --as ENGINE")
    if engine is not None and as_json:
        raise ClientError("choose one of --as and --json")
    changes = _named(paths, workflow) | files.measured(inputs) | what_if(samples, cores, memory)
    caps = estimating.parse_caps(max_cpus, max_memory, max_time)
    if not paths:
        estimating.by_name(
            files.described(meta, changes), engine and engine.lower(), caps, all_tasks=tasks, as_json=as_json
        )
        return
    reading = files.read(paths, meta, what_if=changes)
    if engine is None:
        estimating.estimate(
            reading, key_file, tool_names=tool_names, plan_only=plan_only, all_tasks=tasks, as_json=as_json
        )
    else:
        estimating.export(reading, key_file, engine.lower(), caps, tool_names=tool_names, plan_only=plan_only)


def cost(
    machines: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            readable=False,
            help="A table of machine_type, price_per_hour and optionally machine_count, cores and memory.",
        ),
    ],
    paths: PlanPaths = None,
    workflow: WorkflowName = None,
    deadline: Annotated[
        str | None, typer.Option(metavar="TIME", help="The time that the run has, such as 8h.")
    ] = None,
    inputs: Inputs = None,
    samples: Samples = None,
    cores: Cores = None,
    memory: Memory = None,
    as_recommended: Annotated[
        bool,
        typer.Option("--as-recommended", help="With the requests of the config that `estimate --as` writes."),
    ] = False,
    meta: Meta = None,
    plan_only: PlanOnly = False,
    tool_names: PlanToolNames = False,
    key_file: KeyFile = None,
    as_json: Json = False,
) -> None:
    """Find the cheapest machines that meet a deadline."""
    from tracehub.client.commands import costing, files
    from tracehub.client.what_if import what_if
    from tracehub.workflow.types import Workflow

    changes = _named(paths, workflow) | files.measured(inputs) | what_if(samples)
    if paths:
        plan = costing.chosen_plan(files.read(paths, meta, what_if=changes), plan_only=plan_only)
    else:
        plan = Workflow(metadata=files.described(meta, changes), tasks=[])
    costing.cost(
        plan,
        machines,
        key_file,
        deadline=deadline,
        cores=cores,
        memory=memory,
        as_recommended=as_recommended,
        tool_names=tool_names,
        as_json=as_json,
    )


def report(
    paths: Paths,
    by: Annotated[
        _By | None,
        typer.Option(case_sensitive=False, help="Add up by this. Users and accounts are never sent."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="Only runs that started since, such as 30d or 2025-01-31."),
    ] = None,
    top: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="List the N that waste most, or all with 0.")
    ] = None,
    tasks: Annotated[bool, typer.Option("--tasks", help="Show every task of every run.")] = False,
    fail_on_regression: Annotated[
        bool,
        typer.Option("--fail-on-regression", help="Exit with 3 if a run was clearly worse than its history."),
    ] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="Also write one page with charts.")
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Ask no hub, and send nothing.")] = False,
    meta: Meta = None,
    tool_names: PlanToolNames = False,
    key_file: KeyFile = None,
    as_json: Json = False,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print a row for each task or group, as CSV.")
    ] = False,
) -> None:
    """See what runs held, used and wasted: one run, or a year of sacct."""
    from tracehub.client.commands import files, reporting

    clashes = {
        "--json and --csv": as_json and as_csv,
        "--by and --tasks": by and tasks,
        "--offline and --fail-on-regression": offline and fail_on_regression,
        "--json or --csv, and --html -": (as_json or as_csv) and str(html) == "-",
    }
    if clash := next((options for options, both in clashes.items() if both), None):
        raise ClientError(f"choose one of {clash}")
    choices = reporting.Choices(
        by=by.value if by else None,
        since=since,
        top=top,
        all_tasks=tasks,
        fail_on_regression=fail_on_regression,
        offline=offline,
        html=html,
        as_json=as_json,
        as_csv=as_csv,
        tool_names=tool_names,
        key_file=key_file,
    )
    if reporting.report(files.read(paths, meta, for_report=True), choices):
        raise typer.Exit(_REGRESSION)
