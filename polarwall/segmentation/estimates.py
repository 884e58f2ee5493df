"""From the polar network's answers for several views to one radius for each ray."""

import numpy as np

from polarwall.core.geometry import Array
from polarwall.networks.shapes import TARGET_SD_MM

SURENESS_POWER = 3
THIN_WALL_MM = 0.8
AGREEING_SDS = 2.0


def combined(radii_mm: Array, sd_mm: Array) -> tuple[Array, Array]:
    """[view, section, boundary, ray] to radii and their standard deviations. The first view is the thinnest.

    The surer view counts for more. A short plaque survives in two ways: an outer radius is sure in proportion to the
    wall's thickness, and a thick view counts only as far as the thin one allows its answer.
    """
    sd_mm = np.maximum(sd_mm, TARGET_SD_MM)
    vagueness = sd_mm.copy()
    vagueness[:, :, 1] /= np.maximum(radii_mm[:, :, 1] - radii_mm[:, :, 0], THIN_WALL_MM)
    weights = vagueness**-SURENESS_POWER * np.exp(-0.5 * ((radii_mm - radii_mm[0]) / (AGREEING_SDS * sd_mm[0])) ** 2)
    mean = np.average(radii_mm, axis=0, weights=weights)
    variance = np.average(np.square(sd_mm) + np.square(radii_mm - mean), axis=0, weights=weights) - TARGET_SD_MM**2
    return mean, np.sqrt(variance.clip(1e-4))
