"""There is no card here: torch is told that it has one, and then fails to compute on it."""

import pytest
import torch

from encoders.device import device_warning
from tests.people import refresh
from tests.plans import runs
from tests.visiting import text


@pytest.fixture(params=["without kernels", "with an old driver"])
def unusable_card(request, monkeypatch):
    if torch.cuda.is_available():
        pytest.skip("this machine has a card that works")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: request.param == "without kernels")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    device_warning.cache_clear()
    yield
    device_warning.cache_clear()


def test_an_unusable_card_leaves_training_to_the_cpu_and_the_operator_is_told(
    unusable_card, owner, admin_site, caplog
):
    owner.upload(*runs(8))
    done = refresh()
    [model] = owner.get("models/")["results"]
    assert (model["published"], model["device"]) == (True, "cpu")
    page = text(admin_site.get(f"/admin/estimates/snapshot/{model['version']}/change/"))
    assert "trained without its GPU" in text(admin_site.get("/admin/"))
    for told in (model["device_warning"], done.message, page, caplog.text):
        assert "The GPU cannot be used" in told
