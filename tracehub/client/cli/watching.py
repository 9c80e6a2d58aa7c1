"""The options of `watch`."""

from pathlib import Path
from typing import Annotated

import typer

from tracehub.client.cli.options import KeyFile, Meta, ToolNames


def watch(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="PATH",
            readable=False,
            help="A Nextflow trace, Snakemake log or Spark event log, or the run's folder.",
        ),
    ],
    once: Annotated[bool, typer.Option("--once", help="Show where the run stands, and exit.")] = False,
    upload: Annotated[
        bool, typer.Option("--upload", help="Show the run live on the hub, and store it when it ends.")
    ] = False,
    private: Annotated[
        bool, typer.Option("--private", help="With --upload: for your workspace alone.")
    ] = False,
    task_names: Annotated[
        bool,
        typer.Option("--task-names", help="With --upload: send real task names, for your workspace's eyes."),
    ] = False,
    tool_names: ToolNames = None,
    meta: Meta = None,
    interval: Annotated[
        float, typer.Option(min=0.01, max=3600, metavar="SECONDS", help="How often to look at the files.")
    ] = 1,
    key_file: KeyFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print an estimate for each change.")] = False,
) -> None:
    """Follow a run: its progress, the time remaining, and what comes next."""
    from tracehub.client.commands import files, watching

    if (private or task_names or tool_names) and not upload:
        raise typer.BadParameter("--private, --task-names and --tool-names need --upload")
    watching.watch(
        path,
        key_file,
        once=once,
        as_json=as_json,
        upload=upload,
        metadata=files.parse_metadata(meta or []),
        interval_s=interval,
        private=private,
        task_names=task_names,
        tool_names=tool_names,
    )
