"""Finding the engines. Any module or subpackage of `tracehub.formats` is one if it offers:

- `claims(file) -> str | None`: a word for the file's role, such as "trace", if its head shows it to be the
  engine's. The word is kept as `file.role`.
- optionally `guesses(file) -> str | None`: the same on weaker evidence, such as a file's name or the look of
  a row. It is asked only about a file that no engine claims.
- `read(files) -> Iterator[Found]`: the workflows and problems in one group of claimed files. It may raise
  `UnreadableFile`. The framework checks each workflow, and fills in a problem's `file`.
- optionally `group(file) -> Hashable`: files with equal keys are read together. Without it each is alone.
- optionally `BESIDE_RUNS`: the roles of files that count in a folder only if it holds nothing else.
"""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

from tracehub.formats import native
from tracehub.formats.files import File


def engine_for(file: File) -> ModuleType | None:
    for test in ("claims", "guesses"):
        for engine in engines():
            if hasattr(engine, test) and (role := getattr(engine, test)(file)):
                file.role = role
                return engine
    return None


def engines() -> Iterator[ModuleType]:
    # Reading the native format imports no other engine.
    yield native
    yield from _discovered()


@cache
def _discovered() -> list[ModuleType]:
    names = sorted(module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    modules = [importlib.import_module(f"{__package__}.{name}") for name in names]
    return [module for module in modules if hasattr(module, "claims") and module is not native]
