"""The optimiser: Muon (Jordan et al. 2024) for the convolutions inside a network, and Adam for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5
ADAM_RMS = 0.2  # Of a typical Adam update. Muon's are scaled to it, so that one learning rate serves both.


class Muon(torch.optim.AdamW):
    """torch's own Muon takes only matrices, and works in bfloat16, which many processors emulate eight times slower."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        parameters = list(parameters)
        kernels = [each for each in parameters if each.dim() > 3 and each.shape[-1] > 1]
        others = [each for each in parameters if all(each is not kernel for kernel in kernels)]
        groups = [{"params": others, "weight_decay": 0}, {"params": kernels, "weight_decay": weight_decay}]
        super().__init__(groups, betas=(0.9, 0.99), fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[1]
        for kernel in group["params"]:
            if kernel.grad is None:
                continue
            # Adam expects a step count in every state that it loads.
            state = self.state[kernel] = self.state[kernel] or {"step": torch.zeros(()), "momentum": 0 * kernel}
            momentum = state["momentum"].lerp_(kernel.grad, 1 - MOMENTUM)
            update = _orthogonalised(kernel.grad.lerp(momentum, MOMENTUM).flatten(1))
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.sub_(update.reshape(kernel.shape), alpha=group["lr"] * ADAM_RMS * max(update.shape) ** 0.5)
            kernel.grad = None  # So that Adam passes it over.
        return super().step(closure)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """With all its singular values near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix
