"""Each reader's marked files, dropped on the Estimate and the Upload page."""

import json

import pytest

from tests.formats.inputs import read_files
from tests.formats.samples import MARK, as_files, each
from tests.frontend.reading import Visitor, dropped
from tests.privacy.searching import everything_stored


@pytest.mark.parametrize(("engine", "content"), each("MARKED"))
def test_the_hub_keeps_no_marker_and_a_page_shows_only_the_senders_own_names(owner, engine, content):
    files, visitor = as_files(content), Visitor(owner)
    workflows = read_files(files).workflows
    names = [name for one in workflows for task in one.tasks for name in (one.run_id, task.id, task.tool)]

    page = visitor.post("/estimate/", dropped(files))
    assert page.status == 200
    assert workflows[0].tasks[0].id in page.html or len(workflows) > 1
    assert MARK in json.dumps(names) or MARK not in page.text

    if workflows[0].status != "planned":
        assert visitor.upload(files)
    assert MARK.lower().encode() not in everything_stored().lower()
    assert MARK not in json.dumps(dict(visitor.client.session))
