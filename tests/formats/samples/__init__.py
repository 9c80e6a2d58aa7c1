"""One module for each reader, under the reader's name. The tests that every reader must pass find it here.

- `FILES`: texts that this reader, and no other, recognizes.
- `RUNS`: whole inputs, as `{path: text}`. They are damaged at random, and seed the fuzzer.
- `MARKED`: inputs by title, each a text or `{path: text}`, with `MARK` in every private field.
- optionally `FAULTY`: inputs that are refused for a value that holds `MARK`.
- optionally `LOOKALIKES`: `(text, words for its kind, words of the advice)`.
- optionally `PUBLISHED`: the folder of the published traces that holds only this reader's files.
"""

from importlib import import_module

import pytest

from tracehub.formats import registry

MARK = "xSECRETx"


def marked(value):
    """With a private field added to every object."""
    if isinstance(value, list):
        return [marked(item) for item in value]
    if not isinstance(value, dict):
        return value
    private = dict.fromkeys(["Host", "User", "App Name", "Stage Name", "author", "arguments", MARK], MARK)
    return {key: marked(item) for key, item in value.items()} | private


def name_of(reader):
    return reader.__name__.rpartition(".")[2]


def by_reader():
    return {name: import_module(f"{__name__}.{name}") for name in map(name_of, registry.engines())}


def each(kind):
    """Parameters for a test: the reader's name and one of its samples."""
    found = {name: getattr(module, kind, ()) for name, module in by_reader().items()}
    return [
        pytest.param(name, sample, id=f"{name} {title}")
        for name, samples in found.items()
        for title, sample in (samples.items() if isinstance(samples, dict) else enumerate(samples))
    ]


def as_files(sample):
    return sample if isinstance(sample, dict) else {"input": sample}
