from base64 import b64encode

import pytest


@pytest.mark.parametrize("route", ["notices", "refreshes"], ids=["by number", "by time"])
def test_a_cursor_that_was_edited_by_hand_is_refused(staff, route):
    response = staff.send("GET", f"{route}/?cursor={b64encode(b'p=abc').decode()}")
    assert (response.status_code, response.json()) == (404, {"error": "Invalid cursor"})
