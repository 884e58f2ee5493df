"""From the polar network's answers for several views to one radius for each ray, that is right on average."""

import numpy as np

from polarwall.core.geometry import Array
from polarwall.networks.shapes import TARGET_SD_MM

SURENESS_POWER = 3
THIN_WALL_MM = 0.8
AGREEING_SDS = 2.0
# The pull to a usual wall, and how it is undone. Chosen on simulated studies of seed 100.
USUAL_WALL_MM = 0.85
USUAL_WALL_PER_RADIUS = 0.15  # Wider arteries have thicker walls.
RESTORING = 0.55
LUMEN_SHARE = 0.3
LARGEST_SD_MM = np.array([[0.5], [0.6]])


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


def without_pull(radii_mm: Array, sd_mm: Array) -> Array:
    """[section, boundary, ray]. Where the image leaves it in doubt, the network draws a more usual wall.

    That would thicken thin walls, thin plaques and hide change. So each contour moves back, by less than its doubt.
    """
    usual_mm = USUAL_WALL_MM + USUAL_WALL_PER_RADIUS * radii_mm[:, 0].mean(axis=1, keepdims=True)
    thickness = np.maximum(radii_mm[:, 1] - radii_mm[:, 0], TARGET_SD_MM) / usual_mm
    excess = np.tanh(RESTORING * np.log(thickness * thickness.mean(axis=1, keepdims=True)))
    return radii_mm + excess[:, None] * np.minimum(sd_mm, LARGEST_SD_MM) * [[-LUMEN_SHARE], [1]]
