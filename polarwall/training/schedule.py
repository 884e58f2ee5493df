"""The learning rate: it warms up, then falls to zero by the end of the steps or the minutes, whichever comes first."""

import math
import time
from typing import Any

from monai.optimizers import WarmupCosineSchedule
from torch.optim import Optimizer

WARM_UP_STEPS = 200


class TimedCosineSchedule(WarmupCosineSchedule):
    """Its clock is part of its state, so a resumed run has only the minutes that were left."""

    def __init__(self, optimizer: Optimizer, learning_rate: float, steps: int, minutes: float | None = None) -> None:
        self.limit_s, self.seconds, self._ticked = 60 * minutes if minutes else math.inf, 0.0, time.monotonic()
        for group in optimizer.param_groups:
            group["lr"] = learning_rate
        warm_up = min(WARM_UP_STEPS, steps // 10)
        super().__init__(optimizer, warm_up, steps, warmup_multiplier=1 / (1 + warm_up))

    @property
    def is_over(self) -> bool:
        return self.last_epoch >= self.t_total or self.seconds >= self.limit_s

    def lr_lambda(self, step: int) -> float:
        now = time.monotonic()
        self.seconds, self._ticked = self.seconds + now - self._ticked, now
        by_clock = math.cos(math.pi / 2 * min(self.seconds / self.limit_s, 1)) ** 2
        return min(super().lr_lambda(step), by_clock)

    def state_dict(self) -> dict[str, Any]:
        return {"last_epoch": self.last_epoch, "seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.last_epoch, self.seconds, self._ticked = state_dict["last_epoch"], state_dict["seconds"], time.monotonic()
