"""The options of `tracehub traces`."""

from enum import StrEnum
from typing import Annotated

import typer

from tracehub.client.cli.options import (
    Json,
    Meta,
    TraceId,
)

traces = typer.Typer(rich_markup_mode=None)


class Visibility(StrEnum):
    shared = "shared"
    private = "private"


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
