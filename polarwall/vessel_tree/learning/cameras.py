"""A labelled photograph as another camera would take it, of an eye with other disease.

The whole photograph is changed before its field of view is found and its lighting evened, so the network also learns
what those steps make of a soft rim, a saturated colour or a large lesion. Images are [colour, row, column], and lengths
are in pixels at the network's scale.
"""

from io import BytesIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy import ndimage

from polarwall.core.geometry import Array
from polarwall.vessel_tree.learning.examples import Example, parts
from polarwall.vessel_tree.maps import Map
from polarwall.vessel_tree.photographs import contrast_of, resized, scaled

RESOLUTIONS = (0.5, 0.8)  # The camera's pixels, for each of the network's.
SOFTEST = 4.2  # The standard deviation of the optics' blur.
EXUDATE, HAEMORRHAGE = np.log([1.15, 1.7, 1.4]), np.log([0.85, 0.55, 0.75])  # What each multiplies the colours by.

Generator = np.random.Generator


def retaken(photograph: Array, example: Example, generator: Generator) -> Example:
    """`example` was made from `photograph`, which is [row, column, colour]."""
    _, targets, counts = parts(example.layers)
    resolution = generator.uniform(*RESOLUTIONS)
    shape = scaled(counts.shape, resolution)
    in_view = resized((counts > 0.5) & (example.layers[1] != 0), shape) > 0.5
    planes = np.broadcast_to(np.moveaxis(photograph, 2, 0), (3, *photograph.shape[:2]))
    image = np.stack([resized(plane, shape, Image.Resampling.LANCZOS) for plane in planes]).clip(0)
    image = (image + 1e-3) / (image[:, in_view].mean(axis=1)[:, None, None] + 1e-3)
    image = _hazy(_diseased(image, resolution, generator), resolution, generator)
    aperture = _aperture(in_view, generator)
    image = _framed(_exposed(image, generator), aperture, resolution, generator)
    stored = _stored(_grainy(_soft(image, resolution, generator), generator), generator)
    shown = resized(aperture, counts.shape) > 0.5
    targets = targets.copy()
    targets[: Map.RADIUS, ~shown] = 0
    return Example.of(contrast_of(stored, counts.shape), targets, np.ones(counts.shape))


def _clouds(shape: tuple[int, ...], grain: float, generator: Generator) -> Array:
    """Smooth noise, with a standard deviation of about 1."""
    coarse = generator.standard_normal([int(side / grain) + 2 for side in shape], np.float32)
    return resized(coarse, shape, Image.Resampling.BICUBIC)


def _by_colour(values: ArrayLike) -> Array:
    return np.asarray(values, np.float32)[:, None, None]


def _diseased(image: Array, resolution: float, generator: Generator) -> Array:
    """Clusters of exudates, drusen and haemorrhages, from dots to plaques, on mottled pigment."""
    shape, change = image.shape[1:], np.zeros(image.shape, np.float32)
    for colour in (EXUDATE, EXUDATE, HAEMORRHAGE, HAEMORRHAGE):
        if generator.random() < 0.3:
            grain = resolution * np.exp(generator.uniform(np.log(6), np.log(50)))
            spots = _clouds(shape, grain, generator) + 0.35 * _clouds(shape, max(grain / 3, 2), generator)
            clusters = generator.uniform(0.4, 1) * _clouds(shape, 170 * resolution, generator)
            lesions = ((spots + clusters - generator.uniform(1.5, 2.6)) * generator.uniform(1, 5)).clip(0, 1)
            change += lesions * _by_colour(colour * generator.uniform(0.3, 1.1) * generator.uniform(0.7, 1.3, 3))
    if generator.random() < 0.5:
        mottle = _clouds(shape, resolution * generator.uniform(6, 30), generator)
        change += mottle * _by_colour(generator.uniform(0, 0.025) * generator.uniform(0.5, 1.5, 3))
    return image * np.exp(change)


def _hazy(image: Array, resolution: float, generator: Generator) -> Array:
    """Uneven lighting, and a veil of scattered light, as from a cataract."""
    shape = image.shape[1:]
    lighting = np.exp(generator.uniform(0, 0.2) * _clouds(shape, 400 * resolution, generator))
    veil = generator.uniform(0, 0.65) + generator.uniform(0, 0.2) * _clouds(shape, 250 * resolution, generator)
    return lighting * (image + (1 - image) * veil.clip(0, 0.8))


def _exposed(image: Array, generator: Generator) -> Array:
    """From 0 to 1. Dyes and filters mix the colours, and film may saturate in red and leave blue nearly black."""
    mixing = np.eye(3) + generator.uniform(0, 0.7, (3, 3)) * (generator.random((3, 3)) < 0.4) * [[1], [0.5], [1]]
    image = np.tensordot((mixing / mixing.sum(axis=1, keepdims=True)).astype(np.float32), image, 1)
    red = generator.uniform(0.45, 1.2)
    green = min(red, 1) * generator.uniform(0.35, 0.75)
    levels = [red, green, green * generator.uniform(0.05, 0.85)]
    image = image ** _by_colour(generator.uniform(0.65, 1.4) * generator.uniform(0.8, 1.25, 3)) * _by_colour(levels)
    image[1:] /= max(np.quantile(image[1, ::4, ::4], 0.997), 1)  # A photographer keeps the disc from burning out.
    return np.tanh(1.15 * image) if generator.random() < 0.4 else image.clip(0, 1)


def _aperture(in_view: Array, generator: Generator) -> Array:
    """A little smaller than the photograph's own, and often cut flat at the top and bottom."""
    if in_view.all():  # A crop.
        return in_view
    rows, columns = np.ogrid[: in_view.shape[0], : in_view.shape[1]]
    row, column = ndimage.center_of_mass(in_view)
    radius = in_view.any(axis=0).sum() / 2 * generator.uniform(0.9, 1)
    circle = np.hypot(rows - row, columns - column) < radius
    return ndimage.minimum_filter(in_view, 3) & circle & (np.abs(rows - row) < radius * generator.uniform(0.8, 1.15))


def _framed(image: Array, aperture: Array, resolution: float, generator: Generator) -> Array:
    """The surround is dark, of any hue, and lit by what spills past the rim."""
    shape = aperture.shape
    opening = ndimage.gaussian_filter(aperture.astype(np.float32), resolution * generator.uniform(0.5, 4), truncate=2.5)
    spill = resized(ndimage.gaussian_filter(opening[::8, ::8], generator.uniform(1, 5)), shape)
    colour = generator.uniform(0, 0.22) * generator.uniform(0.3, 1, 3)
    surround = _by_colour(colour) * (1 + 0.15 * _clouds(shape, 300 * resolution, generator))
    surround += spill * _by_colour(image[:, aperture].mean(axis=1) * generator.uniform(0, 0.35))
    return surround + (image - surround) * opening


def _soft(image: Array, resolution: float, generator: Generator) -> Array:
    """Red and blue are often further out of focus than green, and out of register with it."""
    blur = resolution * SOFTEST * generator.random() * generator.uniform(0.75, 1.1, 2)
    widths = generator.uniform([0.9, 1, 0.9], [1.5, 1, 1.5])
    planes = [ndimage.gaussian_filter(image[colour], blur * widths[colour], truncate=2.5) for colour in range(3)]
    for colour in (0, 2):
        planes[colour] = np.roll(planes[colour], generator.normal(0, 0.6, 2).round().astype(int).tolist(), (0, 1))
    return np.stack(planes)


def _grainy(image: Array, generator: Generator) -> Array:
    """Grain is partly the same in every colour. Some scanners then sharpen, which leaves a halo beside each vessel."""
    grain = generator.uniform(1, 3)
    noise = np.stack([_clouds(image.shape[1:], grain, generator) for _ in range(3)])
    noise += generator.random() * noise[1]
    strengths = np.exp(generator.uniform(np.log(0.0015), np.log(0.011))) * generator.uniform([0.5, 0.7, 0.7], [2, 1, 3])
    image = image + noise * _by_colour(strengths) * (image < 0.995)
    if generator.random() < 0.25:
        image += generator.uniform(0.3, 1.2) * (image - ndimage.uniform_filter(image, (1, 5, 5)))
    return image


def _stored(image: Array, generator: Generator) -> Array:
    """[row, column, colour] in 8 bits, and sometimes as a JPEG."""
    levels = np.dstack([*(255 * image).round().clip(0, 255).astype(np.uint8)])
    if generator.random() < 0.7:
        return levels
    file = BytesIO()
    Image.fromarray(levels).save(file, "jpeg", quality=int(generator.integers(60, 95)))
    return np.asarray(Image.open(file))
