import numpy as np
import torch
from torch import nn

from encoders.checkpoint import from_files, to_files
from encoders.export import export, load_weights
from encoders.inference import ExportedModule


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 4), nn.Dropout(0.5), nn.Linear(4, 2))
        self.register_buffer("mean", torch.randn(3))

    def forward(self, rows):
        return self.layers(rows - self.mean)


def test_each_export_answers_as_its_own_module_does_and_can_be_trained_further():
    for seed in range(2):
        torch.manual_seed(seed)
        module, rows, successor = Small(), torch.randn(1 + 6 * seed, 3), Small().eval()
        files = to_files({"small": export(module, {"rows": torch.zeros(2, 3)}, {"rows": [0]}).state_dict()})
        served = ExportedModule.from_state_dict(from_files(files)["small"])
        load_weights(successor, served)

        expected = module.eval()(rows).detach().numpy()
        np.testing.assert_allclose(served(rows=rows.numpy())[0], expected, atol=1e-6)
        np.testing.assert_array_equal(successor(rows).detach().numpy(), expected)
        assert __file__.encode() not in files["small.safetensors"]
