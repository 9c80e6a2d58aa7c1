import io
from functools import partial

import pytest

from tests.formats import samples
from tests.formats.engine_files import read_files
from tests.real_data import real_data
from tracehub.formats import registry
from tracehub.formats.files import File
from tracehub.formats.limits import LOCAL_LIMITS
from tracehub.formats.sources import Source, from_paths
from tracehub.formats.streams import Budget
from tracehub.workflow.engines import ENGINES

PUBLISHED = {name: each.PUBLISHED for name, each in samples.by_reader().items() if hasattr(each, "PUBLISHED")}


def readers_of(source):
    """Those with the strongest evidence."""
    file = File(source, Budget(LOCAL_LIMITS))
    for test in ("claims", "guesses"):
        engines = [
            engine for engine in registry.engines() if hasattr(engine, test) and getattr(engine, test)(file)
        ]
        if engines:
            return list(map(samples.name_of, engines))
    return []


@pytest.mark.parametrize("engine", samples.by_reader())
def test_a_reader_has_samples_and_is_on_the_list_of_engines(engine):
    module = samples.by_reader()[engine]
    assert all([module.FILES, module.RUNS, module.MARKED])
    assert engine in {"native", *ENGINES}


@pytest.mark.parametrize(("engine", "text"), samples.each("FILES"))
def test_no_engines_file_is_claimed_by_another_reader(engine, text):
    assert readers_of(Source("file", partial(io.BytesIO, text.encode()))) == [engine]


@pytest.mark.parametrize("engine", PUBLISHED)
def test_no_published_file_is_claimed_by_another_reader(engine):
    sources = from_paths([real_data(PUBLISHED[engine])])
    assert {reader for source in sources for reader in readers_of(source)} == {engine}


@pytest.mark.parametrize(("engine", "lookalike"), samples.each("LOOKALIKES"))
def test_a_file_that_no_reader_knows_is_named_with_what_to_give_instead(engine, lookalike):
    text, kind, advice = lookalike
    read = read_files({"file": text}, in_folder=False)
    assert not read.workflows
    assert kind in read.said("unreadable")
    assert advice in read.said("unreadable")


def test_a_folder_that_gives_nothing_says_what_its_files_are():
    assert "seff" in read_files({"5.txt": "Job ID: 5\nState: FAILED\n", "notes": "none"}).said("skipped")
