from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve

from encoders.dag_transformer.classes import one_hot

_PATH = Path(__file__).parents[2] / "docs" / "images" / "class-calibration.png"


def plot_calibration(probabilities: np.ndarray, labels: np.ndarray) -> None:
    """How often a class was the true one, against the probability that it was given."""
    figure = Figure(figsize=(4.5, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    for resource, name in enumerate(("CPU", "Memory")):
        true, given = one_hot(labels[:, resource]).ravel(), probabilities[:, resource].ravel()
        observed, stated = calibration_curve(true, given, n_bins=10)
        axes.plot(stated, observed, marker="o", label=name)
    axes.set(xlabel="Stated probability", ylabel="Observed share", title="Next-task classes, alibaba-hour")
    axes.legend()
    _PATH.parent.mkdir(exist_ok=True)
    figure.savefig(_PATH, dpi=100)
