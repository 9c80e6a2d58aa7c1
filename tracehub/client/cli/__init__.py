"""The `tracehub` command's options. A command imports its work when it runs, which keeps `--help` quick."""

import os
import sys
from io import TextIOWrapper
from typing import Annotated, Any, cast

import typer
from typer.core import TyperGroup

from tracehub.client.cli import asking, traces, watching
from tracehub.client.cli.options import Json, KeyFile, Meta, Paths, ToolNames, Wait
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


app = typer.Typer(
    cls=_Commands,
    help="Share anonymized traces of batch workflows; learn how long the next run takes and what it needs.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich's help takes longer to import than all the rest
    pretty_exceptions_enable=False,  # they can print local variables, such as a token
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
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


for _command in (asking.estimate, asking.cost, watching.watch, asking.report):
    app.command()(_command)
app.add_typer(traces.traces, name="traces")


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
