"""Finding the engines. Any module or subpackage of `tracehub.formats` is one if it offers:

- `claims(file) -> str | None`: a word for the file's role, such as "trace", if its head shows it to be the
  engine's. The word is kept as `file.role`.
- optionally `guesses(file) -> str | None`: the same on weaker evidence, such as a file's name or the look of
  a row. It is asked only about a file that no engine claims.
- `read(files) -> Iterator[Found]`: the workflows and problems in one group of claimed files. It may raise
  `UnreadableFile`. The framework checks each workflow, and fills in a problem's `file`.
- `ABOUT`: an `About`, with its name, the files to give, their lookalikes and its rules for folders.
- optionally `group(file) -> Hashable`: files with equal keys are read together. Without it each is alone.
- optionally `BESIDE_RUNS`: the roles of files that count in a folder only if it holds nothing else.
"""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from tracehub.workflow.engines import ENGINES

# Files come from a walk that asks the engines for their rules.
if TYPE_CHECKING:
    from tracehub.formats.about import About
    from tracehub.formats.files import File

_NATIVE = "native"


def engine_for(file: "File") -> ModuleType | None:
    for test in ("claims", "guesses"):
        for engine in engines():
            if hasattr(engine, test) and (role := getattr(engine, test)(file)):
                file.role = role
                return engine
    return None


def engines() -> Iterator[ModuleType]:
    # Reading the native format imports no other engine.
    yield _module(_NATIVE)
    yield from _discovered().values()


@cache
def abouts() -> list["About"]:
    """Of each engine but the native format, in the order in which they are named."""
    found = _discovered()
    return [found[name].ABOUT for name in dict.fromkeys([*ENGINES, *found]) if name in found]


def titles() -> str:
    *first, last = (about.title for about in abouts())
    return f"{', '.join(first)} and {last}"


@cache
def _module(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")


@cache
def _discovered() -> dict[str, ModuleType]:
    names = sorted(module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    return {name: _module(name) for name in names if name != _NATIVE and hasattr(_module(name), "claims")}
