"""What a scan's values are worth: where its black lies, and whether an export has destroyed the wall's signal."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from polarwall.core.artery import Artery, Reason, Section, Side
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array, unit
from polarwall.core.resampling import sample_at
from polarwall.core.scan import Scan

SAMPLE_SHAPE = (12, 128, 128)
IN_PLANE = np.ones((1, 3, 3), bool)
DARKEST, BRIGHTEST = 0.001, 0.999  # Quantiles.
OFFSET_FROM = 0.2  # The darkest voxels of a magnitude image are darker than this share of its mean, even without air.
STRAY_NEGATIVES = 0.02  # A smaller share is what interpolation leaves, and says nothing of the black level.
FILL_ABOVE = 1.5  # A fill this many times as bright as the brightest tissue would be taken for signal.
BLURRED_RIM = 0.05  # Of the field of view, at most.
FEWEST_VALUES = 24  # polarwall's own label maps have at most 21.
CLIPPED_WITHIN = 0.002  # Of the scan's range: half a step of 8 bits.
MOST_CLIPPED = 0.2  # With more of a simulated wall clipped, its thickness was often wrong by a tenth or more.
MOST_CLIPPED_AROUND = 2 / 3  # A white wall in white muscle is taken for fat, and the contours shrink inside it.
AROUND_MM = (1, 2, 3, 4, 5)
RAY_STEP = 4


def with_black_at_zero(voxels: Array) -> Array:
    """Without an offset or a fill outside the field of view. `voxels` is upright, and is copied only if it has one."""
    if voxels.dtype.kind == "f" and not np.isfinite([voxels.min(), voxels.max()]).all():
        finite = np.isfinite(voxels)
        voxels = np.where(finite, voxels, voxels[finite].min(initial=0))
    imaged, fill = _imaged_values(voxels)
    if not imaged.size:
        return voxels
    if np.mean(imaged < 0) < STRAY_NEGATIVES:
        imaged = imaged[imaged >= 0]
    darkest, brightest = np.quantile(imaged, [DARKEST, BRIGHTEST])
    black = 0 if 0 <= darkest <= OFFSET_FROM * imaged.mean() else darkest
    fill_is_bright = fill - black > FILL_ABOVE * (brightest - black) and not _is_saturation(voxels, fill)
    if black == 0 and not fill_is_bright and (voxels.dtype.kind == "u" or voxels.min() >= 0):
        return voxels
    shifted = np.subtract(voxels, black, dtype=np.float32)
    if fill_is_bright:
        shifted[voxels == fill] = 0
    return shifted.clip(0, out=shifted)


def check_is_no_label_map(voxels: Array) -> None:
    if len(np.unique(_sample(voxels))) < FEWEST_VALUES:
        count = len(np.unique(voxels[voxels != voxels.flat[0]])) + 1
        if 1 < count < FEWEST_VALUES < voxels.size:
            raise InputError(f"This volume has only {count} values: it is a label map or a mask. Give the scan itself.")


def check_clipping(scan: Scan, arteries: Sequence[Artery] = ()) -> None:
    """Refuse a prepared scan whose walls are clipped. Clipped fat, skin or nodes do no harm.

    With no arteries, it judges the whole scan, since clipping may be why none was found.
    """
    highest = float(scan.voxels.max())
    white, black = (1 - CLIPPED_WITHIN) * highest, CLIPPED_WITHIN * highest
    if not arteries:
        sample = _sample(scan.voxels)
        if sample.min() < highest and (tissue := sample[sample > black]).size:
            _check_share(tissue >= white, MOST_CLIPPED, "its tissue", "and no artery was found")
    for side, sections in _sure_sections(arteries).items():
        wall = sample_at(scan, np.concatenate([(each.lumen_mm + each.outer_mm) / 2 for each in sections]))
        _check_share((wall >= white) | (wall <= black), MOST_CLIPPED, f"the {side} wall", "so it cannot be measured")
        around = sample_at(scan, np.concatenate([_surroundings_mm(each) for each in sections]))
        _check_share(around >= white, MOST_CLIPPED_AROUND, f"what surrounds the {side} wall", "which hides its edge")


def _check_share(is_clipped: Array, most: float, what: str, consequence: str) -> None:
    if (share := is_clipped.mean()) > most:
        raise InputError(
            f"This scan is clipped: {share:.0%} of {what} is pure white or black, {consequence}. "
            "Export the scanner's original values, without a window or a conversion to 8 bits."
        )


def _sure_sections(arteries: Sequence[Artery]) -> dict[Side, list[Section]]:
    """Those that are surely on an artery. A stray one beside a black band says nothing of the scan."""
    sections = defaultdict(list)
    for artery in arteries:
        for section in artery.sections:
            if {Reason.DOUBTFUL, Reason.INTERPOLATED}.isdisjoint(section.reasons):
                sections[artery.side].append(section)
    return sections


def _surroundings_mm(section: Section) -> Array:
    """[point, 3], on rings outside the wall."""
    outer_mm = section.outer_mm[::RAY_STEP]
    outward = unit(outer_mm - section.centre_mm)
    return np.concatenate([outer_mm + distance_mm * outward for distance_mm in AROUND_MM])


def _is_saturation(voxels: Array, value: float) -> bool:
    """Tissue rises smoothly to the white of a window. Only a blurred rim comes near the value of a fill."""
    sample = _sample(voxels)
    others = sample[sample != value].astype(float)
    return bool(np.mean(value - others < (value - others.min()) / 3) > BLURRED_RIM)


def _sample(voxels: Array) -> Array:
    """Evenly spread voxels, with those on the border."""
    counts = np.minimum(voxels.shape, SAMPLE_SHAPE)
    indices = (
        np.linspace(0, size - 1, count).round().astype(int) for size, count in zip(voxels.shape, counts, strict=True)
    )
    return voxels[np.ix_(*indices)]


def _imaged_values(voxels: Array) -> tuple[Array, float]:
    """A sample of the values within the field of view, and the value that fills what lies outside it."""
    sample = _sample(voxels)
    border = np.ones(sample.shape, bool)
    border[:, 1:-1, 1:-1] = False
    values, counts = np.unique(sample[border], return_counts=True)
    fill = values[counts.argmax()]
    outside = ndimage.binary_propagation(border & (sample == fill), IN_PLANE, sample == fill)
    if (lowest := sample.min()) < 0:
        outside |= sample == lowest  # A mask may lie anywhere.
    outside = ndimage.binary_dilation(outside, IN_PLANE, iterations=2)  # Resampling blurs a fill into its neighbours.
    return sample[~outside].astype(float), float(fill)
