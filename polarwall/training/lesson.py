"""What the four networks' training has in common, fitted to MONAI's engine."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
import torch
from ignite.engine import Engine
from monai.engines import SupervisedTrainer
from monai.networks import eval_mode
from torch import Tensor, nn
from torch.utils.data import IterableDataset

from polarwall.core.geometry import Array
from polarwall.training.bank import Mixture, Shelf

Batch = dict[str, Tensor]
LARGEST_GRADIENT = 2.0
WARM_UP_STEPS = 500
TEST_BATCHES, TEST_BATCH_SIZE = 4, 24


class Lesson(Protocol):
    """How one network learns."""

    def batch(self, records: list[Array], generator: np.random.Generator) -> Batch:
        """Cut a bank's records into a batch."""

    def loss(self, network: nn.Module, batch: Batch) -> Tensor: ...


class Batches(IterableDataset):
    """An endless supply. It is not seeded: the bank grows as it is read, and a resumed run should not repeat itself."""

    def __init__(self, examples: Mixture, lesson: Lesson, size: int) -> None:
        self.examples, self.lesson, self.size = examples, lesson, size

    def __iter__(self) -> Iterator[Batch]:
        generator = np.random.default_rng()
        while True:
            yield self.lesson.batch(self.examples.draw(self.size, generator), generator)


class HeldOutLoss:
    """A lesson's loss on the same few batches each time, from patients that it does not learn from."""

    def __init__(self, shelf: Shelf, lesson: Lesson) -> None:
        generator, self.lesson = np.random.default_rng(0), lesson
        count = TEST_BATCHES if shelf.shards else 0
        self.batches = [lesson.batch(shelf.draw(TEST_BATCH_SIZE, generator), generator) for _ in range(count)]

    def __call__(self, network: nn.Module) -> float:
        with torch.no_grad(), eval_mode(network), torch.random.fork_rng():
            torch.manual_seed(0)
            losses = [float(_loss(self.lesson.loss, network, batch)) for batch in self.batches]
        return float(np.mean(losses or np.nan))


def _loss(loss_function: Callable[..., Tensor], network: nn.Module, batch: Batch) -> Tensor:
    """In bfloat16, but for processors that would emulate it many times more slowly."""
    device, mkldnn = next(network.parameters()).device, torch.backends.mkldnn.is_available()
    quick = device.type == "cuda" or (mkldnn and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    with torch.autocast(device.type, torch.bfloat16, enabled=quick):
        return loss_function(network, {key: batch[key].to(device, non_blocking=True) for key in batch})


class Step:
    """One update, as a `SupervisedTrainer`'s `iteration_update`. Its `loss_function` is a lesson's.

    The learning rate warms up, then falls to zero by the end of the steps or the minutes, whichever comes first.
    """

    def __init__(self, learning_rate: float, steps: int, minutes: float | None = None) -> None:
        self.learning_rate, self.steps = learning_rate, steps
        self.started, self.seconds = time.monotonic(), 60 * minutes if minutes else math.inf

    def __call__(self, engine: Engine, batch: Batch) -> dict[str, Tensor]:
        assert isinstance(engine, SupervisedTrainer)
        step = engine.state.iteration
        done = min(max((step - 1) / self.steps, (time.monotonic() - self.started) / self.seconds), 1)
        warm = min(step / min(WARM_UP_STEPS, self.steps / 10), 1)
        engine.optimizer.param_groups[0]["lr"] = self.learning_rate * warm * (1 + math.cos(math.pi * done)) / 2
        if done == 1 or step >= self.steps:
            engine.terminate()
        loss = _loss(engine.loss_function, engine.network, batch)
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
