"""The tracker's parts on drawn lumens, with no network: the best path, and where an occlusion begins."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array

from polarwall.core.geometry import HEAD
from polarwall.tracking.occlusion import open_count
from polarwall.tracking.paths import PROGRESS_GAIN, best_path


class Drawn(SimpleNamespace):
    slice_mm = 2.0

    def __len__(self):
        return len(self.points_mm)


def lumens_in(slices):
    return Drawn(points_mm=np.outer(slices, HEAD) * Drawn.slice_mm)


def linked(count, costs):
    links = np.zeros((count, count))
    for (first, second), cost in costs.items():
        links[first, second] = links[second, first] = cost
    return links


@pytest.mark.parametrize("seed", range(20))
def test_no_path_gains_more_than_the_best(seed):
    generator, count = np.random.default_rng(seed), 6
    slices, doubts, starts, stops = generator.integers(5, size=count), *generator.random((3, count))
    links = linked(
        count, {pair: generator.uniform(0.1, 3) for pair in permutations(range(count), 2) if generator.random() < 0.3}
    )

    def gain(path):
        steps = links[path[:-1], path[1:]]
        progress = PROGRESS_GAIN * 2 * (slices[path[-1]] - slices[path[0]] + 1)
        costs = steps.sum() + 2 * doubts[path].sum() + starts[path[0]] + stops[path[-1]]
        return progress - costs if steps.all() else -np.inf

    every = (list(path) for length in range(1, count + 1) for path in permutations(range(count), length))
    best = best_path(lumens_in(slices), csr_array(links), doubts, HEAD, starts, stops)
    assert best.gain == pytest.approx(max(0, *map(gain, every)), abs=0.01)
    assert not len(best.members) or gain(list(best.members)) == pytest.approx(best.gain, abs=0.01)


def test_a_path_runs_downwards_round_a_loop_rather_than_jump():
    slices = [0, 1, 2, 3, 2, 1, 2, 3, 4, 5]
    links = linked(10, {(index, index + 1): 0.1 for index in range(9)} | {(2, 7): 9})
    path = best_path(lumens_in(slices), csr_array(links), np.zeros(10), HEAD, np.where(np.arange(10), np.inf, 0))
    assert path.members.tolist() == list(range(10))


@pytest.mark.parametrize(
    ("states", "count"),
    [("oooooooo", 8), ("oooxxxxx", 3), ("xxxxxx", 0), ("ooxxoooo", 8), ("ooxxxxxxoooo", 2), ("oooxxoxxx", 3)],
)
def test_an_artery_is_open_up_to_a_long_or_last_closed_stretch(states, count):
    assert open_count(np.array([0.95 if state == "x" else 0.05 for state in states]), slice_mm=2) == count
