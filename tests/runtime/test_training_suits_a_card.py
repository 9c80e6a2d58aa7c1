"""What can be shown without a card: no step reads from the device, and 16-bit products change little."""

import pytest
import torch
from msgspec.structs import replace

from encoders.runtime import network as network_module
from encoders.runtime.encoder import PUBLISHED_FORM, Form
from encoders.runtime.network import Batch, Network
from encoders.runtime.triplets import additive_triplet_loss
from tests.runtime.making import chain, jobs
from tracehub.estimates.methods.inputs import Graph
from tracehub.estimates.methods.runtime.plans import Plans
from tracehub.workflow.types import Task

ROOTS = [f"r{number}" for number in range(2000)]
FUNNEL = replace(chain(), tasks=[*map(Task, ROOTS), Task("end", ROOTS)])
FEATURES = Plans.of(map(Graph, [*jobs(30), FUNNEL])).features


def network_and_batch(form, device):
    torch.manual_seed(0)
    network = Network(form, FEATURES.tasks.nodes.shape[1], FEATURES.plans.shape[1], 1).to(device)
    return network, Batch.of(FEATURES.tasks, FEATURES.plans, form.max_degree, torch.device(device))


@pytest.mark.parametrize("form", [Form(), PUBLISHED_FORM])
def test_a_step_stays_on_its_device_and_reads_no_value_from_it(form):
    network, batch = network_and_batch(form, "meta")  # its tensors have no values to read
    labels = torch.zeros(3, len(FEATURES.plans), dtype=torch.int8, device="meta")
    additive_triplet_loss(network(batch)[0], labels).backward()
    assert network.layers[0].weight.grad.is_meta


def test_mixed_precision_keeps_the_levels_even_for_thousands_of_parents(monkeypatch):
    network, batch = network_and_batch(Form(), "cpu")
    exact = network(batch)
    monkeypatch.setattr(network_module, "mixed_precision", lambda _: torch.autocast("cpu", torch.bfloat16))
    mixed = network(batch)
    assert not torch.equal(mixed[0], exact[0])
    torch.testing.assert_close(mixed, exact, atol=0.01, rtol=0)
