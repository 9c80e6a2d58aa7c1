import os
import sys

import pytest

from tests.faults import harness, servers

# The suite runs once embedded, and once with the servers that the environment names.
PRODUCTION = bool(os.environ.get("DATABASE_URL"))


@pytest.mark.skipif(sys.platform != "linux", reason="processes are found through /proc")
@pytest.mark.skipif(PRODUCTION and not servers.INSTALLED, reason="PostgreSQL and Redis are not installed")
def test_nothing_is_lost_when_each_part_is_killed_under_load(tmp_path):
    victims = harness.PRODUCTION_VICTIMS if PRODUCTION else harness.EMBEDDED_VICTIMS
    outcome = harness.run_with_kills(
        tmp_path, production=PRODUCTION, kills=6 if PRODUCTION else 3, seed=0, claim_seconds=2
    )
    assert set(outcome.kills) == set(victims)
    assert min(outcome.uploads, outcome.estimates) > 3
    assert outcome.faults == dict.fromkeys(outcome.faults, 0)
