"""Finds the optic disc: the bright circle on which the widest vessels of a fundus photograph converge."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from polarwall.core.geometry import Array, ray_directions
from polarwall.vessel_tree.field import nearest_pixels
from polarwall.vessel_tree.forest import Forest
from polarwall.vessel_tree.photographs import resized, scaled

VIEW_PIXELS = 200  # The width of the field of view during the search. The other sizes are in these pixels.
RADII = np.arange(8, 25, 0.5)  # Of a disc, in fields of view from about 60° to 25°.
VESSEL_PIXELS = 7  # Closing over this fills the widest vessel.
DISC_SIGMA, SURROUND_SIGMA = 6.0, 20.0
SEARCH_PIXELS = 10  # How far the middle of the rim may lie from the brightest place.
RIM_PIXELS = 1.5
FAINTEST_RIM = 0.02  # The share by which the brightness falls across it, over most of its length.
RAYS = ray_directions(40)


@dataclass(frozen=True)
class Disc:
    column: float
    row: float
    diameter: float


def find_disc(photograph: Array, view: Array, forest: Forest) -> Disc | None:
    """`view` is the field of view, and `forest` is in columns and rows. An image with no surround has no scale."""
    if view.all():
        return None
    factor = VIEW_PIXELS / max(view.any(axis=0).sum(), view.any(axis=1).sum())
    shape = scaled(view.shape, factor)
    inside = resized(view, shape) > 0.99
    brightness = resized(photograph[..., :2].mean(axis=2), shape)
    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
    brightness = np.log(ndimage.grey_closing(brightness[*nearest], VESSEL_PIXELS).clip(1e-3))
    spot = ndimage.gaussian_filter(brightness, DISC_SIGMA) - ndimage.gaussian_filter(brightness, SURROUND_SIGMA)
    points, radii = forest.sampled(1 / factor)
    trunks = np.zeros(shape)
    np.add.at(trunks, nearest_pixels((points[:, ::-1] + 0.5) * factor - 0.5, shape), radii**3)
    likely = spot * ndimage.gaussian_filter(trunks, 2 * DISC_SIGMA) * inside
    centre, radius, rim = _best_rim(brightness, np.array(np.unravel_index(likely.argmax(), shape)))
    row, column = ((centre + 0.5) / factor - 0.5).tolist()
    return Disc(column, row, 2 * radius / factor) if rim >= FAINTEST_RIM else None


def _best_rim(brightness: Array, near: Array) -> tuple[Array, float, float]:
    """The centre and radius of the circle across which the brightness falls most, and by how much."""
    centres = near + np.argwhere(np.ones((2 * SEARCH_PIXELS + 1,) * 2)) - SEARCH_PIXELS
    slopes = [ndimage.gaussian_filter(brightness, RIM_PIXELS, order) for order in ((1, 0), (0, 1))]
    places = (centres[:, None, None] + RADII[:, None, None] * RAYS).round().astype(int)
    rows, columns = np.moveaxis(places.clip(0, np.subtract(brightness.shape, 1)), -1, 0)
    falls = -2 * RIM_PIXELS * (slopes[0][rows, columns] * RAYS[:, 0] + slopes[1][rows, columns] * RAYS[:, 1])
    rims = np.quantile(falls, 0.3, axis=-1)
    centre, radius = np.unravel_index((rims * RADII).argmax(), rims.shape)
    return centres[centre], float(RADII[radius]), float(rims[centre, radius])
