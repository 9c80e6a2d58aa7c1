"""The `tracehub` command's options. A command imports its work when it runs, which keeps `--help` quick."""

import os
import sys
from enum import StrEnum
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from typer.core import TyperGroup

from tracehub.client.commands import serving
from tracehub.client.commands.messages import say
from tracehub.client.errors import ClientError, explain


class _Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        takes_input = command and any("--input" in option.opts for option in command.params)
        return name, command, _each_input_flagged(rest) if takes_input else rest

    def invoke(self, ctx: Any) -> None:
        try:
            try:
                super().invoke(ctx)
            finally:
                _flush_output()
        except BrokenPipeError:  # as with `| head`, which is no news
            raise typer.Exit(1) from None
        except (ClientError, OSError) as error:
            say(f"Error: {explain(error)}")
            raise typer.Exit(1) from None


def _each_input_flagged(arguments: list[str]) -> list[str]:
    """Click gives an option one value, and `--input *.fastq.gz` has many."""
    flagged: list[str] = []
    for argument in arguments:
        if flagged[-2:-1] == ["--input"] and not argument.startswith("-"):
            flagged.append("--input")
        flagged.append(argument)
    return flagged


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python flushes the output again at exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


class Visibility(StrEnum):
    shared = "shared"
    private = "private"


app = typer.Typer(
    cls=_Commands,
    help="Share anonymized traces of batch workflows; learn how long the next run takes and what it needs.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich's help takes longer to import than all the rest
    pretty_exceptions_enable=False,  # they can print local variables, such as a token
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
traces = typer.Typer(rich_markup_mode=None)
app.add_typer(traces, name="traces")

Paths = Annotated[
    list[Path],
    typer.Argument(metavar="PATH", readable=False, help="A file or a run's folder, in any supported format."),
]
Meta = Annotated[
    list[str] | None,
    typer.Option(metavar="K=V", help="Add metadata, which is shared as written. May be repeated."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Wait = Annotated[bool, typer.Option("--wait", help="Wait until the hub has finished.")]
ToolNames = Annotated[
    bool | None,
    typer.Option(
        "--tool-names/--no-tool-names",
        help="Share the tools' and a public pipeline's names, so that the runs count for others. "
        "By default, as `tracehub names` says.",
    ),
]
PlanToolNames = Annotated[
    bool, typer.Option("--tool-names", help="With a key of your own: send tool names, to match others' runs.")
]
KeyFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Your own pseudonym key, as 64 hex digits. Also TRACEHUB_KEY_FILE."),
]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="PATH...",
        help="The next run's files, folders or sample sheet. Only their count and size are sent.",
    ),
]
Samples = Annotated[int | None, typer.Option(min=1, metavar="N", help="The next run's number of samples.")]
Cores = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The cores that the run may hold at once.")
]
Memory = Annotated[
    str | None, typer.Option(metavar="SIZE", help="The memory that the run may hold at once, such as 1TB.")
]
PlanOnly = Annotated[
    bool, typer.Option("--plan-only", help="Neither send nor count what the given runs measured.")
]
PlanPaths = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[PATH]...", readable=False, help="A file or a run's folder, in any supported format."
    ),
]
WorkflowName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The workflow's name. With no PATH, the hub supplies the plan."),
]
TraceId = Annotated[str, typer.Argument(metavar="ID")]
_PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True, "allow_interspersed_args": False}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("tracehub"))
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def login(
    url: Annotated[str, typer.Argument(metavar="URL")],
    token: Annotated[
        str | None,
        typer.Option(help="By default TRACEHUB_TOKEN, a prompt or standard input.", metavar="TOKEN"),
    ] = None,
) -> None:
    """Check a token, and save it with the hub's address."""
    from tracehub.client.commands import hub

    hub.login(url, token)


@app.command()
def convert(
    paths: Paths, meta: Meta = None, _json: Annotated[bool, typer.Option("--json", hidden=True)] = False
) -> None:
    """Print native JSON Lines with the real task names, offline."""
    from tracehub.client.commands import files

    files.convert(files.read(paths, meta))


@app.command()
def upload(
    paths: Paths,
    private: Annotated[
        bool, typer.Option("--private", help="Inform only your workspace's estimates.")
    ] = False,
    tool_names: ToolNames = None,
    task_names: Annotated[
        bool, typer.Option("--task-names", help="Send the real task names, for your workspace's eyes only.")
    ] = False,
    meta: Meta = None,
    restore: Annotated[bool, typer.Option("--restore", help="Store withdrawn runs and names again.")] = False,
    new_key: Annotated[
        bool, typer.Option("--new-key", help="Go on though the pseudonym key has changed.")
    ] = False,
    wait: Wait = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print what would be sent.")] = False,
    best_effort: Annotated[
        bool, typer.Option("--best-effort", help="For pipeline hooks: give up within seconds, and exit 0.")
    ] = False,
    key_file: KeyFile = None,
    as_json: Json = False,
) -> None:
    """Anonymize traces and send them."""
    from tracehub.client.commands import files, uploading

    with uploading.forgiving(best_effort) as patience_s:
        reading = files.read(paths, meta)
        if dry_run:
            uploading.rehearse(reading, key_file, patience_s, tool_names=tool_names, task_names=task_names)
        else:
            choices = {"private": private, "restore": restore, "new_key": new_key, "wait": wait}
            choices |= {"task_names": task_names, "may_ask": not (private or best_effort or as_json)}
            uploading.upload(reading, key_file, patience_s, tool_names=tool_names, as_json=as_json, **choices)


@app.command()
def names(
    share: Annotated[
        bool | None, typer.Option("--share/--no-share", help="As the workspace's owner, choose.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show or choose whether every upload shares its tools' and public pipelines' names."""
    from tracehub.client.commands import naming

    naming.names(share, as_json=as_json)


def _named(paths: list[Path] | None, workflow: str | None) -> dict[str, Any]:
    if not paths and workflow is None:
        raise typer.BadParameter("give a PATH, before any --input, or --workflow NAME")
    return {} if workflow is None else {"workflow": workflow}


@app.command()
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
        typer.Option("--as", metavar="nextflow|snakemake|slurm", help="Print this engine's config."),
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
        bool, typer.Option("--tasks", help="Show tasks, however many workflows there are.")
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
        estimating.by_name(files.described(meta, changes), engine and engine.lower(), caps, as_json=as_json)
        return
    reading = files.read(paths, meta, what_if=changes)
    if engine is None:
        estimating.estimate(
            reading, key_file, tool_names=tool_names, plan_only=plan_only, all_tasks=tasks, as_json=as_json
        )
    else:
        estimating.export(reading, key_file, engine.lower(), caps, tool_names=tool_names, plan_only=plan_only)


@app.command()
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


@app.command()
def report(
    paths: Paths,
    meta: Meta = None,
    tool_names: PlanToolNames = False,
    key_file: KeyFile = None,
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each task, as CSV.")] = False,
) -> None:
    """Compare what a run requested with what it used."""
    from tracehub.client.commands import files, reporting

    if as_json and as_csv:
        raise ClientError("choose one of --json and --csv")
    reporting.report(files.read(paths, meta), key_file, tool_names=tool_names, as_json=as_json, as_csv=as_csv)


@traces.callback(invoke_without_command=True)
def _traces(context: typer.Context, as_json: Json = False) -> None:
    """List, show, change or withdraw traces."""
    if context.invoked_subcommand is None:
        list_traces(as_json=as_json)


@traces.command("list")
def list_traces(
    mine: Annotated[bool, typer.Option("--mine", help="Only your workspace's traces.")] = False,
    engine: str | None = None,
    workflow: Annotated[str | None, typer.Option(help="The value of the metadata key `workflow`.")] = None,
    status: str | None = None,
    visibility: Visibility | None = None,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="The most to list; 0 for all.")] = 50,
    as_json: Json = False,
) -> None:
    """List the traces that you may see, the latest day's uploads first."""
    from tracehub.client.commands import browsing

    filters = {
        "mine": mine,
        "engine": engine,
        "workflow": workflow,
        "status": status,
        "visibility": visibility,
    }
    browsing.list_traces({name: value for name, value in filters.items() if value}, limit, as_json=as_json)


@traces.command("show")
def show_trace(trace_id: TraceId, as_json: Json = False) -> None:
    """Show one trace, with its tasks."""
    from tracehub.client.commands import browsing

    browsing.show(trace_id, as_json=as_json)


@traces.command("set")
def change_trace(
    trace_id: TraceId,
    meta: Meta = None,
    unset: Annotated[list[str] | None, typer.Option(metavar="K", help="Remove a metadata key.")] = None,
    visibility: Visibility | None = None,
    unname: Annotated[
        bool, typer.Option("--no-tool-names", help="Take back its tools' and public pipeline's names.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Change a trace's metadata or visibility, or take back its names."""
    from tracehub.client.commands import browsing

    browsing.change(
        trace_id, meta or [], unset or [], visibility and visibility.value, unname=unname, as_json=as_json
    )


@traces.command("withdraw")
def withdraw_traces(trace_ids: Annotated[list[str], typer.Argument(metavar="ID")]) -> None:
    """Delete traces from the hub and its models."""
    from tracehub.client.commands import browsing

    browsing.withdraw(trace_ids)


@app.command()
def refresh(wait: Wait = False, as_json: Json = False) -> None:
    """Staff: train and publish a snapshot of the models."""
    from tracehub.client.commands import hub

    hub.refresh(wait=wait, as_json=as_json)


@app.command()
def serve(
    port: Annotated[int | None, typer.Option(min=1, max=65_535, metavar="N", help="By default 8000.")] = None,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="By default 127.0.0.1.")] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Load example traces, train, and estimate.")] = False,
) -> None:
    """Run a hub until stopped."""
    options = [f"--{name}={value}" for name, value in (("port", port), ("host", host)) if value]
    serving.launch(["serve", *options, *["--demo"] * demo])


@app.command(context_settings=_PASS_THROUGH, add_help_option=False)
def manage(context: typer.Context) -> None:
    """Run one of the hub's management commands."""
    serving.launch(context.args)


def main() -> None:
    # A task's name may hold characters that the terminal's encoding lacks.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    app(prog_name="tracehub")
