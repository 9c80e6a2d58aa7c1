import re
import subprocess
import sys

from tracehub.demo.run import SYNTHETIC_RUNS


def test_the_demo_loads_trains_and_estimates_and_does_no_work_twice(hub):
    admin = hub.create_user(staff=True)
    environment = admin.environment | {"TRACEHUB_NEWCOMER_TOKEN": hub.create_user().token}

    def demo():
        return subprocess.check_output(
            [sys.executable, "-m", "tracehub.demo.run"], env=environment, text=True
        )

    first = demo()
    assert int(re.search(r"(\d+) accepted, 0 duplicates, 0 rejected", first)[1]) >= SYNTHETIC_RUNS
    assert "Training" in first
    assert re.search(r"Runtime: +\d+m", first)
    assert re.search(r"^align .*\n.*\n.* memory .* GiB +(low|medium|high) .* GiB", first, re.M)
    newcomers = first.partition("A second account has never run the synthetic pipeline")[2]
    assert re.search(r"Runtime: +\d+[hm]", newcomers), newcomers
    assert "Core-hours" in newcomers
    assert "evidence: tool" in newcomers
    second = demo()
    assert " 0 accepted" in second
    assert "Training" not in second
