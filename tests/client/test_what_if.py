import re

import pytest

from tests.plans import GIB, per_sample_run
from tracehub.client import Client, ClientError

HOUR = 3600


@pytest.fixture
def path(proxy, write):
    return write([per_sample_run()])


def test_samples_cores_and_memory_set_how_many_waves_a_run_takes(tracehub, path):
    def hours(*options):
        return tracehub("estimate", path, "--json", *options).records[0]["runtime_s"]["p50"] / HOUR

    assert hours("--samples", 40) == pytest.approx(10.2, rel=0.1)
    assert hours("--samples", 40, "--cores", 80) == pytest.approx(2.2, rel=0.15)
    assert hours("--samples", 40, "--cores", 80, "--memory", "128GB") == pytest.approx(5.2, rel=0.1)


def test_python_and_the_command_give_one_answer(tracehub, path):
    (printed,) = tracehub("estimate", path, "--json", "--samples=40", "--cores=80", "--memory=128G").records
    with Client() as client:
        for memory in ("128GB", 128 * GIB):
            estimate = client.estimate(path, samples=40, cores=80, memory=memory, use_outcomes=True)
            assert estimate.runtime_s.p50 == printed["runtime_s"]["p50"]
        with pytest.raises(ClientError, match="samples must be a whole number"):
            client.estimate(path, samples=0.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--memory", "128"], "with a unit"),
        (["--memory", "0GB"], "memory must be more than 0"),
        (["--cores", "8", "--meta", "cluster_cores=16"], "given twice"),
    ],
)
def test_an_unclear_amount_is_refused(tracehub, write, options, cause):
    assert cause in tracehub("estimate", write([per_sample_run()]), *options, exit_code=1).stderr


def test_the_table_says_what_limits_the_run_and_what_the_recommended_requests_gain(tracehub, path):
    printed = tracehub("estimate", path, "--samples=16", "--cores=64", "--memory=32GB").stdout

    assert "Limited by: memory, held most by align" in printed
    assert re.search(r"As requested +As recommended.*\nRuntime +8h.*\nCore-hours +64", printed, re.DOTALL)
