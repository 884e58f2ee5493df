"""Reads a fundus photograph, finds its field of view, and evens out its lighting."""

import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage
from scipy.spatial import ConvexHull, QhullError

from polarwall.core.errors import InputError
from polarwall.core.geometry import Array

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".webp", ".jp2")
MOST_PIXELS = 64_000_000
SHORTEST_SIDE = 32
VIEW_PIXELS = (800, 1000)  # The network sees a field of view this wide. Enlarging further would only blur it.
VIEW_SLACK = 1.15  # A photograph within this factor of that is not resampled.
MOST_ENLARGEMENT = 4.0
SURVEY_PIXELS = 256  # The size at which the field of view is found.
CORNER_PIXELS, RIM_PIXELS = 6, 7  # At that size.
RIM_SHARE = 0.07  # Of the way from the surround's colour to the retina's.
EVEN_SHARE = 0.1  # Likewise. Corners that agree within this are a surround, even if it is not dark.
PLATEAU_SHARE = 0.65  # Of the brightness just inside the rim.
LIGHTING_STEP = 8  # Lighting is estimated on pixels this much larger,
LIGHTING_SIGMA = 2.5  # and smoothed over this many of them.
LARGEST_CONTRAST = 8.0


def read_photograph(path: Path) -> Array:
    """[row, column, colour], with one colour or three, and turned as viewers show it."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            _check_size(image, path)
            upright = ImageOps.exif_transpose(image)
            deep = upright.mode in ("I", "F") or upright.mode.startswith("I;")
            return np.atleast_3d(np.nan_to_num(np.asarray(upright if deep else upright.convert("RGB")), False, 0, 0, 0))
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path} as a photograph: {cause}. Give a whole PNG, JPEG or TIFF.") from error


def _check_size(image: Image.Image, path: Path) -> None:
    if image.width * image.height > MOST_PIXELS or min(image.size) < SHORTEST_SIDE:
        raise InputError(
            f"{path} is {image.width} × {image.height} pixels. Give a photograph with sides of at least "
            f"{SHORTEST_SIDE} pixels, and at most {MOST_PIXELS // 10**6} million in all."
        )
    if image.format != "MPO" and getattr(image, "is_animated", False):  # A camera's JPEG may hold a preview.
        raise InputError(f"{path} holds several images. Save one alone or, if they are a volume, save that as NIfTI.")


def resized(plane: Array, shape: tuple[int, ...], how: Image.Resampling = Image.Resampling.BILINEAR) -> Array:
    """Float32. The outer edges of the pixels stay in place, and shrinking averages."""
    plane = plane.astype(np.float32)
    return plane if plane.shape == shape else np.asarray(Image.fromarray(plane).resize((shape[1], shape[0]), how))


def scaled(shape: tuple[int, ...], factor: float) -> tuple[int, ...]:
    return tuple(max(1, round(side * factor)) for side in shape[:2])


def contrast_of(photograph: Array, shape: tuple[int, ...] | None = None) -> Array:
    """[3, row, column]: how each colour departs from the lighting. 0 outside the view.

    Unless `shape` is given, it is at the network's scale.
    """
    view = _field_of_view(photograph)
    shape = shape or scaled(photograph.shape, _enlargement(view, photograph.shape))
    inside = (resized(view, shape) > 0.5).astype(np.float32)
    planes = (resized(plane, shape, Image.Resampling.BICUBIC) for plane in np.moveaxis(photograph, 2, 0))
    return np.broadcast_to(np.stack([_evened(plane, inside) for plane in planes]), (3, *shape))


def _field_of_view(photograph: Array) -> Array:
    """A small mask. The surround is whatever has the corners' colour, if that is far from the retina's."""
    shape = scaled(photograph.shape, min(SURVEY_PIXELS / max(photograph.shape[:2]), 1))
    small = np.dstack([resized(plane, shape, Image.Resampling.BOX) for plane in np.moveaxis(photograph, 2, 0)])
    ends = [np.r_[:CORNER_PIXELS, -CORNER_PIXELS:0] % side for side in shape]
    corners, middle = np.ix_(*ends), tuple(slice(side // 4, side - side // 4) for side in shape)
    surround = np.median(small[corners], axis=(0, 1))
    difference = np.abs(small - surround).max(axis=2)
    usual, unevenness = np.median(difference[middle]), np.quantile(difference[corners], 0.7)
    brightness = max(surround.max(), np.median(small[middle].max(axis=2)))
    if usual <= brightness / (4 if unevenness < EVEN_SHARE * usual else 2):
        return np.ones(shape, bool)
    lit = _largest(difference > np.clip(2 * max(unevenness, _spill(difference, usual)), RIM_SHARE * usual, usual / 4))
    plateau = lit & (difference >= PLATEAU_SHARE * ndimage.maximum_filter(difference, RIM_PIXELS))  # A rim may be soft.
    return _convex(_largest(plateau)) & ndimage.binary_fill_holes(lit)


def _spill(difference: Array, usual: float) -> float:
    """How much light falls just beyond the rim, as it does on film."""
    within = ndimage.maximum_filter(_largest(difference > usual / 4), RIM_PIXELS)
    beyond = difference[ndimage.binary_dilation(within) & ~within]
    return float(np.quantile(beyond, 0.25)) if len(beyond) else 0


def _convex(mask: Array) -> Array:
    """With the notches filled that vessels and lesions leave in its outline."""
    outline = np.argwhere(mask & ~ndimage.binary_erosion(mask))[:, ::-1]
    filled = Image.fromarray(mask)
    with suppress(QhullError):  # It is a point or a line.
        ImageDraw.Draw(filled).polygon(outline[ConvexHull(outline).vertices].ravel().tolist(), 1)
    return np.array(filled.convert("L")) > 0


def _largest(mask: Array) -> Array:
    parts, _ = ndimage.label(mask)
    return parts == np.bincount(parts[mask], minlength=1).argmax()


def _enlargement(view: Array, shape: tuple[int, ...]) -> float:
    """An image with no surround may be a crop of any size, so it is never enlarged."""
    width = max(view.any(axis=1).mean() * shape[0], view.any(axis=0).mean() * shape[1])
    factor = min(float(np.clip(width, *VIEW_PIXELS)) / width, 1 if view.all() else MOST_ENLARGEMENT)
    return 1 if 1 / VIEW_SLACK < factor < VIEW_SLACK else factor


def _evened(plane: Array, inside: Array) -> Array:
    coarse = scaled(plane.shape, 1 / LIGHTING_STEP)
    light, weight = (
        ndimage.gaussian_filter(resized(each, coarse, Image.Resampling.BOX), LIGHTING_SIGMA)
        for each in (plane * inside, inside)
    )
    lighting = resized(light / (weight + 1e-6), plane.shape)
    floor = np.abs(light).mean() / 4 + np.float32(1e-12)  # Or noise would swamp the dark rim.
    contrast = (plane - lighting) * inside / (np.abs(lighting) + floor)
    spread = np.abs(contrast[::4, ::4]).sum() / (inside[::4, ::4].sum() + 1)
    return (contrast / (2 * spread + np.float32(0.004))).clip(-LARGEST_CONTRAST, LARGEST_CONTRAST)
