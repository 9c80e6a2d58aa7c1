import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.plans import GIB
from tracehub.formats.errors import UnreadableFile
from tracehub.formats.machines import as_table, read_machines
from tracehub.formats.sources import Source
from tracehub.workflow.cost import MAX_CHOICES, Machine

HEADER = "machine_type,price_per_hour,cores,memory\n"


def read(text):
    return read_machines(Source("machines.csv", lambda: io.BytesIO(text.encode())))


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "big,1.536,32,128 GB\n",
        HEADER + "big,$1.536,32.0,128\n\n,,,\nbig,1.536,32,128G\n",
        HEADER + f"big,1.536 USD/h,32,{128 * GIB}\n# from the list of May\nTotal,1.536,32,128\n",
        "\ufeffOur prices;;;\r\nMachine Type;Price per hour (€);vCPUs;Memory (GiB)\r\nbig;1,536 €;32;128,0\r\n",
        "memory_mb\tnote\tcores\tmachine_type\tprice_per_hour\tmachine_count\n131072\tnew\t32\tbig\t1.536\tn/a\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert read(text) == [Machine("big", 1.536, None, 32, 128 * GIB)]


def test_other_prices_show_that_a_comma_marks_decimals():
    assert [each.price_per_hour for each in read(HEADER + 'a,"1,536"\nb,"0,34"')] == [1.536, 0.34]
    assert (
        read(HEADER + 'a,"0,34",4,2.048')
        == read(HEADER + 'a,0.34,4,"2,048"')
        == read(HEADER + "a,0.34,4,2TB")
    )


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('a,"1,536",4,8', "may mark decimals or thousands"),
        ("a,0,34,4,8", "more cells than the header"),
        ("a,,4,8", "price_per_hour is missing"),
        ("a,-1,4,8", "price for an hour"),
        ("a,250/month,4,8", "price for an hour"),
        ("a,34¢,4,8", "another currency"),
        ("a,1e999,4,8", "too large"),
        (",1,4,8", "machine_type must be a name"),
        ("a,1,2.5,8", "cores must be a whole number"),
        ("a,1,four,8", "cores is not a number"),
        ("a,1,4,131072", "memory needs a unit"),
        ("a,1,4,0", "memory must be more than 0"),
    ],
)
def test_a_cell_that_is_unclear_refuses_the_table_with_its_line(row, cause):
    with pytest.raises(UnreadableFile, match=cause) as refusal:
        read(f"{HEADER}first,$1,4,8\n{row}\n")
    assert refusal.value.place == "line 3"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,price\na,1", "needs a header"),
        (HEADER, "lists no machine"),
        ("machine_type,price_per_hour (USD),price_per_hour (EUR)\na,1,2", "two columns"),
        (HEADER + "a,1\n" * (MAX_CHOICES + 1), "limit of 1,000 rows"),
    ],
)
def test_what_is_no_table_of_machines_is_refused(text, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(text)


_COUNTS = st.none() | st.integers(1, 10**6)
_MACHINES = st.builds(
    Machine,
    st.from_regex(r'[a-z=]([a-z0-9.,;"]{0,8}x)?', fullmatch=True),
    st.floats(0, 1e9),
    _COUNTS,
    _COUNTS,
    st.none() | st.integers(1, 2**50).map(float),
)


@given(st.lists(_MACHINES, min_size=1, max_size=5, unique=True))
def test_a_table_that_is_written_reads_back(machines):
    assert read(as_table(machines)) == machines
