"""Tasks' names without the scopes that they need not be told apart by."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from tracehub.workflow.pseudonyms import PSEUDONYM

_LONG_NAME = re.compile(rf"\w+(?::\w+)+|\b{PSEUDONYM.pattern}\b")


def short_names(names: Iterable[str]) -> dict[str, str]:
    """`PIPELINE:ALIGN:STAR` becomes `STAR`, or `ALIGN:STAR` beside another `STAR`."""
    endings = {name: _endings(name) for name in names}
    uses = Counter(ending for each in endings.values() for ending in each)
    return {name: next((end for end in each if uses[end] == 1), name) for name, each in endings.items()}


def shortened(text: str, labels: Mapping[str, str]) -> str:
    """With the short names of the tasks that it names."""
    return _LONG_NAME.sub(lambda name: labels.get(name[0], name[0]), text)


def _endings(name: str) -> list[str]:
    """The shortest first."""
    starts = [0, *(scope.end() for scope in re.finditer(r"(?<=\w):(?=[A-Za-z_])", name))]
    return [name[start:] for start in reversed(starts)]
