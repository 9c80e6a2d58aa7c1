import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracehub.workflow.units import (
    GIB,
    format_bytes,
    format_duration,
    format_memory,
    parse_bytes,
    parse_duration,
)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (None, "-"),
        (0, "0s"),
        (4.23, "4.2s"),
        (59.7, "1m"),
        (725, "12m 5s"),
        (3599.8, "1h"),
        (187_200, "2d 4h"),
    ],
)
def test_a_duration_shows_its_two_largest_units(seconds, text):
    assert format_duration(seconds) == text


def test_memory_is_shown_in_its_own_unit():
    assert [format_bytes(amount) for amount in (0, 1023.7, 1.5 * GIB)] == ["0 B", "1 KiB", "1.5 GiB"]
    assert format_memory(0.39, "machine_percent") == "0.39%"


def test_spellings_of_one_amount_agree():
    assert {parse_bytes(text) for text in ("64G", "64 gb", "64GiB", "64.GB", "65536M")} == {64 * GIB}
    assert {parse_duration(text) for text in ("36h", "1d 12h", "1.5 days", "1-12:00:00", "2160min")} == {
        129_600
    }


@pytest.mark.parametrize("parse", [parse_bytes, parse_duration])
@pytest.mark.parametrize("text", ["", "64", "-1h", "1,5G", "12:30", "500ms", "lots"])
def test_an_ambiguous_amount_is_refused_with_an_example(parse, text):
    with pytest.raises(ValueError, match="with a unit, like"):
        parse(text)


@given(st.integers(1, 10**9))
def test_what_is_shown_reads_back_as_nearly_the_same(number):
    assert parse_duration(format_duration(number)) == pytest.approx(number, rel=0.03)
    assert parse_bytes(format_bytes(number)) == pytest.approx(number, rel=0.05)
