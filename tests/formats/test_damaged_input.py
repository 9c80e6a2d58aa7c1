import gzip

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.formats.inputs import BATCH_INSTANCE, SAMPLES, read_content, tar_of, zip_of
from tracehub.workflow.checks import check

_NATIVE = SAMPLES["native"].encode()
ORIGINALS = {name: sample.encode() for name, sample in SAMPLES.items()} | {
    "instances": BATCH_INSTANCE.encode(),
    "gzip": gzip.compress(_NATIVE, mtime=0),
    "zstd": zstandard.compress(_NATIVE),
    "tar": tar_of({"a": _NATIVE})[:2048],
    "zip": zip_of({"a": _NATIVE}),
}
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


@pytest.mark.parametrize("original", ORIGINALS.values(), ids=ORIGINALS)
@settings(max_examples=60)
@given(edits=_EDITS, kept=st.just(1) | st.floats(0, 1))
def test_damage_gives_checked_workflows_or_problems_that_were_foreseen(original, edits, kept):
    content = bytearray(original)
    for where, length, token in edits:
        start = int(where * len(content))
        content[start : start + length] = token
    results = read_content(bytes(content[: int(kept * len(content))]))
    assert results.items
    for workflow in results.workflows:
        check(workflow)
    assert not [fault for fault in results.faults if "not laid out" in fault.cause]
