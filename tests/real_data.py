"""Other people's published traces, which are not part of this project."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("TRACEHUB_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def real_data(name):
    if not (DATA / name).exists():
        pytest.skip(f"no published traces at {DATA / name}: set TRACEHUB_TEST_DATA")
    return DATA / name
