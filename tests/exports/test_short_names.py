from hypothesis import given, seed
from hypothesis import strategies as st

from tracehub.exports.short_names import short_names


def test_a_name_keeps_only_the_scopes_that_tell_it_apart():
    names = ["P:ALIGN:STAR", "P:ALIGN:SORT", "P:DEDUP:SORT", "run.sh", "load at Main.scala:12"]
    assert list(short_names(names).values()) == ["STAR", "ALIGN:SORT", "DEDUP:SORT", *names[3:]]


@seed(0)
@given(st.sets(st.text("ab:", min_size=1, max_size=6)))
def test_short_names_stay_distinct(names):
    short = short_names(names)
    assert len(set(short.values())) == len(names)
    assert all(name.endswith(short[name]) and short[name] for name in names)
