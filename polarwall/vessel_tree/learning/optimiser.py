"""Muon for the convolutions inside a network, and AdamW for the rest."""

from typing import Any

import torch
from torch import Tensor

from polarwall.vessel_tree.learning.networks import Tracer


class Optimiser(torch.optim.AdamW):
    """torch's Muon takes matrices, so it is given views of the kernels. They must be laid out channels last."""

    def __init__(self, network: Tracer, weight_decay: float) -> None:
        self.kernels = [each for each in network.features.parameters() if each.dim() > 1]
        others = [each for each in network.parameters() if all(each is not kernel for kernel in self.kernels)]
        super().__init__(others, betas=(0.9, 0.99), weight_decay=0, fused=True)
        self.matrices = [kernel.detach().movedim(1, -1).view(len(kernel), -1) for kernel in self.kernels]
        self.muon = torch.optim.Muon(self.matrices, 0, weight_decay, momentum=0.9, adjust_lr_fn="match_rms_adamw")

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"muon": self.muon.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """A checkpoint of version 0.1.0 lacks Muon's momentum."""
        super().load_state_dict(state_dict)
        if "muon" in state_dict:
            self.muon.load_state_dict(state_dict["muon"])

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for kernel in self.kernels:
            kernel.grad = None

    def step(self, closure: Any = None) -> Any:
        for kernel, matrix in zip(self.kernels, self.matrices, strict=True):
            assert isinstance(kernel.grad, Tensor)
            matrix.grad = kernel.grad.movedim(1, -1).flatten(1)
        self.muon.param_groups[0]["lr"] = self.param_groups[0]["lr"]
        self.muon.step()
        return super().step(closure)
