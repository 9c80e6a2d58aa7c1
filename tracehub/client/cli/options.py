"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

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
