import subprocess
import sys
from random import Random

import pytest
from msgspec.structs import replace

from tests.runtime.making import ask, chain


def width(estimate):
    return estimate.runtime_s.p90 / estimate.runtime_s.p10


def test_no_evidence_gives_no_number_and_says_why():
    estimate = ask(chain())
    assert (estimate.runtime_s, estimate.cluster, estimate.novel) == (None, None, True)
    assert estimate.basis.startswith("No runtime")


def test_the_first_run_is_useful_at_once():
    estimate = ask(chain(), own=[chain(600)])
    assert estimate.runtime_s.p10 < estimate.runtime_s.p50 == 600 < estimate.runtime_s.p90
    assert (estimate.basis, estimate.novel) == ("1 of your own runs", False)


def test_failed_and_resumed_runs_teach_no_runtime():
    estimate = ask(chain(), own=[replace(chain(5), status="failed"), replace(chain(7), resumed=True)])
    assert (estimate.runtime_s, estimate.novel) == (None, False)


def test_the_interval_narrows_as_runs_agree():
    widths = [width(ask(chain(), own=[chain(600 + run % 3) for run in range(count)])) for count in (1, 3, 10)]
    assert widths[0] > widths[1] > widths[2] > 1


def test_one_stuck_run_does_not_move_the_median():
    estimate = ask(chain(), own=[chain(runtime) for runtime in (100, 101, 90_000, 99, 100)])
    assert estimate.runtime_s.p50 == pytest.approx(100, rel=0.01)


@pytest.mark.parametrize("count", [2, 3, 5, 10, 40])
def test_the_interval_holds_about_four_runs_in_five(count):
    random, inside = Random(count), 0
    for _ in range(400):
        spread = random.uniform(0.1, 0.4)
        *earlier, actual = (500 * random.lognormvariate(0, spread) for _ in range(count + 1))
        runtime = ask(chain(), own=list(map(chain, earlier))).runtime_s
        inside += runtime.p10 <= actual <= runtime.p90
    assert 0.72 <= inside / 400 <= 0.88


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("methods.estimator", {"torch", "lightgbm", "sklearn", "onnxruntime"}),
        ("learned.models", {"torch", "onnx"}),
    ],
)
def test_answering_loads_no_library_that_only_training_needs(module, heavy):
    code = f"import sys, tracehub.estimates.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not heavy & set(loaded.split())
