import time

from hypothesis import given
from hypothesis import strategies as st

from tracehub.client.streaming import chunked, overlapped

MIB = 2**20


@given(st.lists(st.integers(0, 10 * MIB), max_size=30), st.integers(1, 5))
def test_chunks_hold_every_item_in_order_within_both_bounds(sizes, max_items):
    chunks = list(chunked(sizes, int, max_items))
    assert [size for chunk, _ in chunks for size in chunk] == sizes
    assert all(
        0 < len(chunk) <= max_items and (len(chunk) == 1 or sum(chunk) <= 8 * MIB) for chunk, _ in chunks
    )
    assert [more for _, more in chunks] == [position < len(chunks) - 1 for position in range(len(chunks))]


def test_results_keep_their_order_and_reading_stays_just_ahead():
    read = []

    def items():
        for item in range(20):
            read.append(item)
            yield item

    def work(item):
        time.sleep(0.01 if item % 3 == 0 else 0)
        return item

    for expected, result in zip(range(20), overlapped(work, items(), 3), strict=True):
        assert result == expected
        assert len(read) <= expected + 4
