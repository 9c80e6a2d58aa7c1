"""Running a Groovy script, which stands in for Nextflow."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


def run_groovy(script, *arguments, input=None, **environment):
    """What the script printed. Skips the test where Groovy is not installed."""
    if not (shutil.which("groovy") and (java := shutil.which("java"))):
        pytest.skip("Groovy is not installed")
    # Debian's launcher looks for one particular Java package. A short script gains nothing from the JIT.
    defaults = {"JAVA_HOME": str(Path(java).resolve().parents[1]), "JAVA_OPTS": "-XX:TieredStopAtLevel=1"}
    done = subprocess.run(
        ["groovy", script, *arguments],
        input=input,
        env=defaults | os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
