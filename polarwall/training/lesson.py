"""What the four networks' training has in common, fitted to MONAI's engine."""

import math
import time
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import torch
from ignite.engine import Engine
from monai.engines import SupervisedTrainer
from torch import Tensor, nn
from torch.utils.data import IterableDataset

from polarwall.geometry import Array
from polarwall.training.bank import Bank

Batch = dict[str, Tensor]
LARGEST_GRADIENT = 2.0
WARM_UP_STEPS = 500


class Lesson(Protocol):
    """How one network learns."""

    def batch(self, records: list[Array], generator: np.random.Generator) -> Batch:
        """Cut a bank's records into a batch."""

    def loss(self, network: nn.Module, batch: Batch) -> Tensor: ...


class Batches(IterableDataset):
    """An endless supply. It is not seeded: the bank grows as it is read, and a resumed run should not repeat itself."""

    def __init__(self, bank: Bank, lesson: Lesson, size: int) -> None:
        self.bank, self.lesson, self.size = bank, lesson, size

    def __iter__(self) -> Iterator[Batch]:
        generator = np.random.default_rng()
        while True:
            yield self.lesson.batch(self.bank.draw(self.size, generator), generator)


class Step:
    """One update in bfloat16, as a `SupervisedTrainer`'s `iteration_update`. Its `loss_function` is a lesson's.

    The learning rate warms up, then falls to zero by the end of the steps or the minutes, whichever comes first.
    """

    def __init__(self, learning_rate: float, steps: int, minutes: float | None = None) -> None:
        self.learning_rate, self.steps = learning_rate, steps
        self.started, self.seconds = time.monotonic(), 60 * minutes if minutes else math.inf

    def __call__(self, engine: Engine, batch: Batch) -> dict[str, Tensor]:
        assert isinstance(engine, SupervisedTrainer)
        step = engine.state.iteration
        done = min(max(step / self.steps, (time.monotonic() - self.started) / self.seconds), 1)
        warm = min(step / min(WARM_UP_STEPS, self.steps / 10), 1)
        engine.optimizer.param_groups[0]["lr"] = self.learning_rate * warm * (1 + math.cos(math.pi * done)) / 2
        if done == 1:
            engine.terminate()
        device = torch.device(engine.state.device)
        with torch.autocast(device.type, torch.bfloat16):
            loss = engine.loss_function(
                engine.network, {key: batch[key].to(device, non_blocking=True) for key in batch}
            )
        engine.optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(engine.network.parameters(), LARGEST_GRADIENT)
        engine.optimizer.step()
        return {"loss": loss.detach()}


def collate(examples: list[dict[str, Array]]) -> Batch:
    return {key: torch.from_numpy(np.stack([example[key] for example in examples])) for key in examples[0]}


def jitter_intensity(images: Tensor) -> Tensor:
    """What scanners do after reconstruction: another gamma, and a floor taken off. Slices also differ in gain."""
    images = images.float()
    gamma, floor, chance = torch.rand(3, len(images), 1, 1, 1, device=images.device)
    gains = 1 + 0.04 * torch.randn(*images.shape[:2], 1, 1, device=images.device) * (chance > 0.8)
    floor = 0.2 * floor * (chance < 0.15) * images.mean((1, 2, 3), keepdim=True)
    return (images * gains - floor).clamp(min=0) ** torch.exp(0.2 * (gamma - 0.5))
