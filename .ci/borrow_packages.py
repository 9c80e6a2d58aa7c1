"""Links what `tracehub[server]` requires, and nothing else, from this environment into the folder given."""

import sys
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement

target = Path(sys.argv[1])
waiting, seen = [Requirement("tracehub[server]")], set()
while waiting:
    wanted = waiting.pop()
    if wanted in seen:
        continue
    seen.add(wanted)
    # The target comes first, as it holds the wheel's own metadata.
    package = next(distributions(name=wanted.name, path=[str(target), *sys.path]))
    for required in map(Requirement, package.requires or ()):
        if not required.marker or any(
            required.marker.evaluate({"extra": extra}) for extra in {"", *wanted.extras}
        ):
            waiting.append(required)
    for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
        if not (target / name).exists():
            (target / name).symlink_to(package.locate_file(name))
