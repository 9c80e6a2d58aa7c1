"""What a training run tells the hub: how far it is, and how it went."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# Told the stage's name, and the share of the whole that is done.
Progress = Callable[[str, float], None]


@dataclass
class TrainingReport:
    """What members and admins are shown. All of it is finite, and fit for JSON."""

    # On validation runs: metric -> method -> value. The new model is "model", the published one "current".
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    # Name -> one value an epoch.
    curves: dict[str, list[float]] = field(default_factory=dict)
    # Such as the class centres, the chosen radius and the number of validation runs.
    facts: dict[str, Any] = field(default_factory=dict)
    # Why the promotion gate holds the model back, if it does.
    objection: str | None = None
