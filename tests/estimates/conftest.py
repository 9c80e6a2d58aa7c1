import pytest

from encoders.parts import TrainingReport
from tracehub.estimates import training
from tracehub.estimates.methods.snapshot import Models


@pytest.fixture
def verdict(monkeypatch):
    """Skips the training itself, where a test is about what happens around it."""
    report = TrainingReport()

    def train(runs, **options):
        list(runs)
        return Models(None, None), {"runtime": report, "usage": TrainingReport()}

    monkeypatch.setattr(training, "train", train)
    return report
