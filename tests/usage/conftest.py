from random import Random

import pytest

from tests.usage.making import HEAVY, LIGHT, MIDDLING, chain, scaled, train


@pytest.fixture(scope="session")
def runs():
    """Chains whose last task is as light or as heavy as their first."""
    random = Random(0)
    ends = [random.choice([LIGHT, HEAVY]) for _ in range(400)]
    return [
        chain(
            *(scaled(usage, random.lognormvariate(0, 0.1)) for usage in (end, MIDDLING, end)),
            started_at=float(start),
        )
        for start, end in enumerate(ends)
    ]


@pytest.fixture(scope="session")
def trained(runs):
    return train(runs)


@pytest.fixture(scope="session")
def model(trained):
    return trained[0]
