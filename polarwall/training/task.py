"""What the networks' training has in common, fitted to MONAI's engines."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import torch
from monai.inferers import Inferer
from torch import Tensor, nn
from torch.utils.data import IterableDataset

from polarwall.core.geometry import Array

Batch = dict[str, Tensor]


class Examples(Protocol):
    def draw(self, count: int, generator: np.random.Generator) -> list[Array]: ...


class Task(Inferer):
    """How one network learns. Targets follow from each batch's augmentation, so as an inferer it gives the loss."""

    fields: tuple[str, ...] = ()  # Of a record: those that the loss needs.

    def batch(self, records: list[Array], generator: np.random.Generator) -> Batch:
        return {name: torch.from_numpy(np.stack([record[name] for record in records])) for name in self.fields}

    @abstractmethod
    def loss(self, network: Any, batch: Batch) -> Tensor: ...

    def __call__(self, batch: Batch, network: nn.Module) -> Tensor:  # type: ignore[override]
        """In bfloat16, but for processors that would emulate it. Validation is augmented the same way each time."""
        device = next(network.parameters()).device
        quick = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
        with torch.autocast(device.type, torch.bfloat16, quick), torch.random.fork_rng(enabled=not network.training):
            if not network.training:
                torch.manual_seed(0)
            return self.loss(network, batch)


def prepare_batch(batch: Batch, device: torch.device, non_blocking: bool = False) -> tuple[Batch, None]:
    """For an engine whose inferer is a `Task`: the whole batch is its input."""
    return {key: value.to(device, non_blocking=non_blocking) for key, value in batch.items()}, None


def task_loss(loss: Tensor, label: None) -> Tensor:
    """The `loss_function` of such an engine."""
    return loss


class Batches(IterableDataset):
    """An endless supply. It is not seeded: a cache grows as it is read, and a resumed run should not repeat itself."""

    def __init__(self, examples: Examples, task: Task, size: int) -> None:
        self.examples, self.task, self.size = examples, task, size

    def __iter__(self) -> Iterator[Batch]:
        generator = np.random.default_rng()
        while True:
            yield self.task.batch(self.examples.draw(self.size, generator), generator)


def fixed_batches(examples: Examples, task: Task, size: int, count: int = 4) -> list[Batch]:
    """The same ones each time, or none if there are no examples."""
    generator = np.random.default_rng(0)
    draws = (examples.draw(size, generator) for _ in range(count))
    return [task.batch(records, generator) for records in draws if records]
