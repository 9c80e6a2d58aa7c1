import pytest

from tracehub.estimates.learned.models import Models
from tracehub.estimates.training import refresh as training
from tracehub.estimates.training.report import TrainingReport


@pytest.fixture
def verdict(monkeypatch):
    """Skips the training itself, where a test is about what happens around it."""
    report = TrainingReport()

    def train(runs, **options):
        list(runs)
        return Models(None, None), {"runtime": report, "usage": TrainingReport()}

    monkeypatch.setattr(training, "train", train)
    return report
