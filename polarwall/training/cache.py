"""Folders of examples. Training draws on a cache of simulated ones while it fills, and other runs can reuse it."""

import multiprocessing
import os
import time
import traceback
from collections.abc import Callable
from functools import partial
from multiprocessing.pool import Pool
from pathlib import Path
from typing import BinaryIO
from unittest.mock import patch

import numpy as np

from polarwall.core.geometry import Array
from polarwall.simulation.random_source import TRAINING_STREAM, RandomSource
from polarwall.training.convention import redrawn

LOOK_EVERY_S = 3.0
PATIENCE_S = 600.0


class SimulatedCache:
    """`necks` necks, each turned into records by `make`, in shards that appear whole or not at all."""

    def __init__(
        self, folder: str, make: Callable[[RandomSource], Array], necks: int, seed: int, shard_necks: int = 64
    ) -> None:
        self.folder, self.make = Path(folder) / f"{make.__name__}-{seed}", make
        self.stream = (TRAINING_STREAM, seed, *make.__name__.encode())
        self.parts = [range(first, min(first + shard_necks, necks)) for first in range(0, necks, shard_necks)]
        self._shards: dict[range, Array] = {}
        self._looked = -np.inf

    def fill(self, workers: int, wait: bool = False) -> Pool | None:
        """Start simulating the missing shards in the background. The work lasts as long as the returned pool.

        With `wait`, it is done before this returns.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        missing = [(self.path_of(part), part) for part in self.parts if not self.path_of(part).exists()]
        if not (missing and workers):
            return None
        with patch.dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1"):
            pool = multiprocessing.get_context("spawn").Pool(min(workers, len(missing)), None if wait else _give_way)
        write = partial(write_shard, self.make, self.stream)
        work = pool.starmap_async(write, missing, chunksize=1, error_callback=traceback.print_exception)
        if wait:
            work.get()
        return pool

    def draw(self, count: int, generator: np.random.Generator) -> list[Array]:
        """Random records, as views of the files."""
        if time.monotonic() - self._looked > LOOK_EVERY_S:
            self._look()
        return _draw(list(self._shards.values()), count, generator)

    def _look(self) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            for part in self.parts:
                if part not in self._shards and self.path_of(part).exists():
                    self._shards[part] = np.asarray(np.load(self.path_of(part), mmap_mode="r"))
            self._looked = time.monotonic()
            if self._shards:
                return
            if self._looked > deadline:
                raise TimeoutError(f"No examples appeared in {self.folder}. Is any run filling it?")
            time.sleep(0.2)

    def path_of(self, part: range) -> Path:
        return self.folder / f"{part.start:06}-{part.stop:06}.npy"


class LabelledCache:
    """Records made from labelled scans, in a file for each case. A case weighs the same however many labels it has."""

    def __init__(self, folder: str | Path) -> None:
        self.shards = [np.asarray(np.load(path, mmap_mode="r")) for path in sorted(Path(folder).glob("*.npy"))]

    def draw(self, count: int, generator: np.random.Generator) -> list[Array]:
        return _draw(self.shards, count, generator) if self.shards else []


class Mixture:
    """Simulated records, with a `share` of labelled ones among them if there are any. See `convention`."""

    def __init__(
        self, simulated: SimulatedCache, labelled: LabelledCache | None, share: float, offsets_mm: list[float] | None
    ) -> None:
        self.simulated, self.labelled, self.share, self.offsets_mm = simulated, labelled, share, offsets_mm

    def draw(self, count: int, generator: np.random.Generator) -> list[Array]:
        labelled = self.labelled.draw(generator.binomial(count, self.share), generator) if self.labelled else []
        simulated = self.simulated.draw(count - len(labelled), generator) if len(labelled) < count else []
        return labelled + [redrawn(each, self.offsets_mm) if self.offsets_mm else each for each in simulated]


def held_out(
    labelled_dir: str | None, folder: str, make: Callable[[RandomSource], Array], necks: int, seed: int
) -> LabelledCache | SimulatedCache:
    """Examples that are not trained on: those that `polarwall train` kept back, or else necks of the next seed."""
    if labelled_dir is not None:
        return LabelledCache(Path(labelled_dir, "held-out", make.__name__))
    cache = SimulatedCache(folder, make, necks, seed + 1)
    for part in cache.parts:
        if not cache.path_of(part).exists():
            write_shard(make, cache.stream, cache.path_of(part), part)
    return cache


def _draw(shards: list[Array], count: int, generator: np.random.Generator) -> list[Array]:
    picks = zip(generator.integers(len(shards), size=count), generator.random(count), strict=True)
    return [shards[shard][int(place * len(shards[shard]))] for shard, place in picks]


def _give_way() -> None:
    """Simulation takes only the time that training leaves."""
    if hasattr(os, "nice"):
        os.nice(10)


def write_shard(make: Callable[[RandomSource], Array], stream: tuple[int, ...], path: Path, necks: range) -> None:
    save_whole(path, partial(np.save, arr=np.concatenate([make(RandomSource(*stream, neck)) for neck in necks])))


def save_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}.part")
    with unfinished.open("wb") as file:
        write(file)
    unfinished.replace(path)
