"""`make benchmark-speed`: each interface beside its reference. `ONLY="ingest=4200000"` picks one, and its size."""

import importlib
import subprocess
import sys

SECTIONS = (
    "command",
    "readers",
    "sacct",
    "encoder",
    "transformer",
    "schedule",
    "spark_config",
    "watching",
    "pages",
    "ingest",
    "workers",
    "scale",
    "published",
)


def _rounded(value: object) -> object:
    return f"{value:,.{0 if value >= 1000 else 2}f}" if isinstance(value, float) else value


def run_section(choice: str) -> None:
    name, _, size = choice.partition("=")
    for result in importlib.import_module(f"benchmarks.speed.{name}").run(*[int(size)] if size else []):
        title, *figures = result.items()
        shown = (f"{key} {_rounded(value)}" for key, value in figures)
        print(f"{title[1]}: {', '.join(shown)}", flush=True)


if len(choices := sys.argv[1:] or SECTIONS) == 1:
    run_section(choices[0])
else:
    # A process each, so that none inherits another's memory or settings.
    for choice in choices:
        subprocess.run([sys.executable, "-m", "benchmarks.speed", choice], check=True)
