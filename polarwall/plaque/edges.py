"""A second opinion on a registration: whether two images' edges run the same way, whichever side is the brighter.

Mutual information can settle a millimetre out where two contrasts differ much, as a time of flight and a T1 do.
"""

import numpy as np

from polarwall.core.geometry import Array

MOST_STEPS = 6


class Edges:
    """Of two images on one grid [plane, row, column]. `covered` is where the second has any signal to give."""

    def __init__(self, first: Array, second: Array, covered: Array) -> None:
        self.first, self.second = _doubled(first), _doubled(second)
        self.usable = np.zeros_like(covered)
        self.usable[1:-1] = covered[:-2] & covered[1:-1] & covered[2:]

    def best_shift(self, among: Array) -> tuple[Array, float]:
        """The shift of the second, in voxels, at which they agree best, and that agreement: 0 by chance, 1 at most."""
        indices = np.array(np.nonzero(among & self.usable))[:, ::3]
        first, last = self.first[*indices], np.array(self.second.shape)[:, None] - 1

        def agreement(shift: Array) -> float:
            products = first * self.second[*(indices + shift[:, None]).clip(0, last)].conj()
            return float(products.real.sum() / (np.abs(products).sum() + 1e-9))

        shift, steps = np.zeros(3, int), np.concatenate([-np.eye(3, dtype=int), np.eye(3, dtype=int)])
        best = agreement(shift)
        for _ in range(MOST_STEPS):
            around = np.array([agreement(shift + step) for step in steps])
            if around.max() <= best:
                before, after = around.reshape(2, 3)
                return shift + (after - before) / (2 * (2 * best - before - after) + 1e-9), best  # A parabola's top.
            shift, best = shift + steps[around.argmax()], around.max()
        return shift, 0.0


def _doubled(image: Array) -> Array:
    """The gradient in each plane as a complex number of twice its angle, so that its sign is lost."""
    rows, columns = np.gradient(image, axis=(1, 2))
    edges = columns + 1j * rows
    strengths = rows * rows + columns * columns
    return edges * edges / (strengths + strengths.mean() + 1e-12)
