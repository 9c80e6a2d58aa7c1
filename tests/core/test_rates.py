from types import SimpleNamespace

from tests.plans import run
from tracehub.core import rates


def test_a_limit_holds_across_processes_and_ends_with_the_minute(owner, outsider, settings, monkeypatch):
    settings.RATES_PER_MINUTE = settings.RATES_PER_MINUTE | {"upload": 2}
    clock = SimpleNamespace(time=lambda: 615)
    monkeypatch.setattr(rates, "time", clock)
    responses = []
    for _ in range(3):
        monkeypatch.setattr(rates, "_allowances", {})  # as in another process
        responses.append(owner.send("POST", "uploads/", run()))
    assert [response.status_code for response in responses] == [202, 202, 429]
    assert responses[-1]["Retry-After"] == "45"
    assert outsider.send("POST", "uploads/", run()).status_code == 202
    clock.time = lambda: 660
    assert owner.send("POST", "uploads/", run()).status_code == 202
