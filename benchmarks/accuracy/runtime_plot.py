"""Predicted against actual runtime, and how well the quantiles hold."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.accuracy.runtime_scores import SHARES

_FILE = Path(__file__).parents[2] / "docs" / "images" / "runtime.png"


def plot(predicted: np.ndarray, actual: np.ndarray, large: np.ndarray) -> None:
    figure = Figure(figsize=(9, 4), layout="constrained")
    scatter, calibration = figure.subplots(1, 2)
    for label, chosen in (("under 10 tasks", ~large), ("10 tasks or more", large)):
        scatter.loglog(
            actual[chosen] + 1, predicted[chosen, 1] + 1, ".", markersize=3, alpha=0.4, label=label
        )
        # Runtimes are whole seconds, so many equal a quantile: those count half.
        below = (1 + np.sign(predicted[chosen] - actual[chosen, None])).mean(axis=0) / 2
        calibration.plot(SHARES, below, "o-", label=label)
    scatter.axline((1, 1), (10, 10), color="grey", linewidth=0.8)
    scatter.set(xlabel="Actual runtime + 1 (s)", ylabel="p50 + 1 (s)", title="Predicted against actual")
    calibration.axline((0, 0), (1, 1), color="grey", linewidth=0.8)
    calibration.set(xlabel="Quantile", ylabel="Share of runs below it", title="Calibration", xticks=SHARES)
    calibration.legend()
    _FILE.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(_FILE, dpi=80)
