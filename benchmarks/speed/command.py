"""How long `tracehub --help` takes, beside an interpreter that does nothing."""

import statistics
import subprocess
import sys
import timeit
from pathlib import Path


def run() -> list[dict]:
    def seconds(*command: object) -> float:
        return statistics.median(
            timeit.repeat(
                lambda: subprocess.run(command, capture_output=True, check=True), number=1, repeat=15
            )
        )

    took, floor = (
        seconds(Path(sys.executable).with_name("tracehub"), "--help"),
        seconds(sys.executable, "-c", ""),
    )
    return [{"name": "`tracehub --help`", "seconds": took, "bare_python_s": floor}]
