"""A marker is planted in every private field, and must reach neither a workflow nor a problem's clear part."""

import msgspec
import pytest

from tests.formats.inputs import read_files
from tests.formats.samples import MARK, as_files, each
from tracehub.workflow.pseudonyms import Pseudonymizer


def _in_clear(results):
    sent = [Pseudonymizer(bytes(32)).anonymize(workflow, keep_tools=True) for workflow in results.workflows]
    return msgspec.json.encode(
        [sent, [(problem.cause, problem.place) for problem in results.problems]]
    ).decode()


@pytest.mark.parametrize(("engine", "content"), each("MARKED"))
def test_no_private_field_survives(engine, content):
    results = read_files(as_files(content))
    assert results.workflows
    assert not results.faults
    assert MARK.lower() not in _in_clear(results).lower()


@pytest.mark.parametrize(("engine", "content"), each("FAULTY"))
def test_no_error_quotes_the_input(engine, content):
    results = read_files(as_files(content))
    assert results.faults
    assert MARK.lower() not in _in_clear(results).lower()
