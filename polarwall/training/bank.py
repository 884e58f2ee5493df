"""A folder of simulated examples. Training draws on it while it fills, and other runs can reuse it."""

import multiprocessing
import os
import time
import traceback
from collections.abc import Callable
from functools import partial
from multiprocessing.pool import Pool
from pathlib import Path
from unittest.mock import patch

import numpy as np

from polarwall.geometry import Array
from polarwall.simulation.chance import TRAINING_STREAM, Chance

LOOK_EVERY_S = 3.0
PATIENCE_S = 600.0


class Bank:
    """`necks` necks, each turned into records by `make`, in shards that appear whole or not at all."""

    def __init__(
        self, folder: str, make: Callable[[Chance], Array], necks: int, seed: int, shard_necks: int = 64
    ) -> None:
        self.folder, self.make = Path(folder) / f"{make.__name__}-{seed}", make
        self.stream = (TRAINING_STREAM, seed, *make.__name__.encode())
        self.parts = [range(first, min(first + shard_necks, necks)) for first in range(0, necks, shard_necks)]
        self._shards: dict[range, Array] = {}
        self._looked = -np.inf

    def fill(self, workers: int) -> Pool | None:
        """Start simulating the missing shards in the background. The work lasts as long as the returned pool."""
        self.folder.mkdir(parents=True, exist_ok=True)
        missing = [(self._path(part), part) for part in self.parts if not self._path(part).exists()]
        if not (missing and workers):
            return None
        with patch.dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1"):
            pool = multiprocessing.get_context("spawn").Pool(min(workers, len(missing)), _give_way)
        write = partial(write_shard, self.make, self.stream)
        pool.starmap_async(write, missing, chunksize=1, error_callback=traceback.print_exception)
        return pool

    def draw(self, count: int, generator: np.random.Generator) -> list[Array]:
        """Random records, as views of the files."""
        if time.monotonic() - self._looked > LOOK_EVERY_S:
            self._look()
        shards = list(self._shards.values())
        picks = zip(generator.integers(len(shards), size=count), generator.random(count), strict=True)
        return [shards[shard][int(place * len(shards[shard]))] for shard, place in picks]

    def _look(self) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            for part in self.parts:
                if part not in self._shards and self._path(part).exists():
                    self._shards[part] = np.asarray(np.load(self._path(part), mmap_mode="r"))
            self._looked = time.monotonic()
            if self._shards:
                return
            if self._looked > deadline:
                raise TimeoutError(f"No examples appeared in {self.folder}. Is any run filling it?")
            time.sleep(0.2)

    def _path(self, part: range) -> Path:
        return self.folder / f"{part.start:06}-{part.stop:06}.npy"


def _give_way() -> None:
    """Simulation takes only the time that training leaves."""
    if hasattr(os, "nice"):
        os.nice(10)


def write_shard(make: Callable[[Chance], Array], stream: tuple[int, ...], path: Path, necks: range) -> None:
    unfinished = path.with_suffix(f".{os.getpid()}.part")
    with unfinished.open("wb") as file:
        np.save(file, np.concatenate([make(Chance(*stream, neck)) for neck in necks]))
    unfinished.replace(path)
