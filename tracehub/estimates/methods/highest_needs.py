"""How much of a recommendation is need, so that a config can give up the margin where it cannot be granted."""

from tracehub.estimates.methods.distribution import rounded
from tracehub.estimates.methods.tasks import TaskForecast
from tracehub.workflow.estimate import TaskEstimate

_SAME_SIZE = 1.05


def add_highest_needs(answer: TaskEstimate, forecast: TaskForecast) -> None:
    for advice, found in ((answer.memory, forecast.memory), (answer.runtime_s, forecast.time)):
        if found and not found.tail.obstacle:
            tail = found.tail
            advice.highest = rounded(tail.recorded if tail.growth <= _SAME_SIZE else tail.highest) or None
