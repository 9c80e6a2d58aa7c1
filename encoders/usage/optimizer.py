"""Muon (Jordan et al. 2024) for the hidden matrices, and Adam for the rest.

torch's own Muon takes no stack of matrices, and computes in bfloat16, which most CPUs only emulate.
"""

import torch
from torch import Tensor

_MOMENTUM = 0.95
_WEIGHT_DECAY = 1.0
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
# Gives an orthogonal step the size of a typical Adam step, so that one learning rate serves both.
_ADAM_STEP_SIZE = 0.2


class Optimizer:
    def __init__(self, matrices: list[Tensor], rest: list[Tensor]) -> None:
        self._momenta = [(matrix, torch.zeros_like(matrix)) for matrix in matrices]
        self._adam = torch.optim.Adam(rest, betas=(0.9, 0.98), fused=True)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Uses up the gradients."""
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._adam.zero_grad()
        for matrix, momentum in self._momenta:
            assert matrix.grad is not None
            momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = orthogonalized(matrix.grad.lerp(momentum, _MOMENTUM))
            size = rate * _ADAM_STEP_SIZE * max(matrix.shape[1:]) ** 0.5
            matrix.mul_(1 - rate * _WEIGHT_DECAY).sub_(direction, alpha=size)
            matrix.grad = None


def orthogonalized(matrices: Tensor) -> Tensor:
    """[members, rows, columns]: the same singular vectors, with singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalized(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(
            gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear
        )
    return matrices
