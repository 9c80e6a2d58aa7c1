"""The manual's recipes, so that the tests run the very lines that users copy."""

import re
from pathlib import Path

import pytest

from examples.running import is_installed

MANUAL = Path(__file__).parents[2] / "docs" / "engines.md"


def recipe(first_word):
    (block,) = (
        block
        for block in re.findall(r"```\w+\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        if block.startswith(first_word)
    )
    return block


def needs(*programs):
    missing = [program for program in programs if not is_installed(program)]
    return pytest.mark.skipif(
        bool(missing), reason=f"not installed: {', '.join(missing)} (see docs/engines.md)"
    )
