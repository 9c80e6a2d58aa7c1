import gzip

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats import samples
from tests.formats.inputs import SAMPLES, as_bytes, read_files, tar_of, zip_of
from tracehub.workflow.checks import check

_NATIVE = SAMPLES["native"].encode()
_PACKED = {
    "gzip": gzip.compress(_NATIVE, mtime=0),
    "zstd": zstandard.compress(_NATIVE),
    "tar": tar_of({"a": _NATIVE})[:2048],
    "zip": zip_of({"a": _NATIVE}),
}
ORIGINALS = [
    *samples.each("RUNS"),
    *(pytest.param("native", {"input": each}, id=name) for name, each in _PACKED.items()),
]
_TOKENS = [
    b"",
    b"-",
    b"9" * 25,
    b"1e999",
    b"NaN",
    b"null",
    b'"',
    b"\\",
    b",",
    b"|",
    b"\n",
    b"[",
    b"}",
    b"\xff",
    b"\0",
]
_EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(_TOKENS)), max_size=4)


@pytest.mark.parametrize(("engine", "files"), ORIGINALS)
@settings(max_examples=60)
@given(which=st.integers(0, 9), edits=_EDITS, kept=st.just(1) | st.floats(0, 1))
def test_damage_gives_checked_workflows_or_problems_that_were_foreseen(engine, files, which, edits, kept):
    name = list(files)[which % len(files)]
    content = bytearray(as_bytes(files[name]))
    for where, length, token in edits:
        start = int(where * len(content))
        content[start : start + length] = token
    results = read_files(files | {name: bytes(content[: int(kept * len(content))])})
    assert results.items
    for workflow in results.workflows:
        check(workflow)
    assert not [fault for fault in results.faults if "not laid out" in fault.cause]
