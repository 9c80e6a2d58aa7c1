import pytest

from examples.running import is_installed


def needs(*programs):
    missing = [program for program in programs if not is_installed(program)]
    return pytest.mark.skipif(
        bool(missing), reason=f"not installed: {', '.join(missing)} (see docs/engines.md)"
    )
