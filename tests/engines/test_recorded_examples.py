import pytest

from examples.record import MEGABYTES, RECORDED
from tests.formats.engine_files import read_folder


@pytest.mark.parametrize("engine", ["snakemake", "spark"])
def test_the_shipped_traces_are_whole_runs_of_each_size_without_paths(engine):
    path = RECORDED / f"{engine}.jsonl"
    runs = read_folder(path).workflows
    assert tuple(round(run.metadata["input_bytes"] / 1e6) for run in runs) == MEGABYTES
    assert all(run.engine == engine and run.full_runtime_s for run in runs)
    assert "/" not in path.read_text().replace("tracehub/1", "")
