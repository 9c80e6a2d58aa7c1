import msgspec
from hypothesis import given
from hypothesis import strategies as st

from tracehub.workflow.checks import check_metadata
from tracehub.workflow.metadata_values import amount, parse_value, spelled


@given(st.text("0123456789.eE+-", max_size=24) | st.floats().map(str) | st.integers().map(str))
def test_whatever_is_typed_reads_back_as_typed(text):
    value = parse_value("version", text)
    check_metadata({"version": value})
    assert spelled(msgspec.json.decode(msgspec.json.encode(value))) == text


def test_an_odd_amount_is_unknown():
    odd = {"samples": "many", "machine_count": 0, "cluster_cores": 2.5, "cluster_memory": True}
    assert [amount(odd, key) for key in (*odd, "input_bytes")] == [None] * 5
    assert amount({"samples": 4}, "samples") == 4
