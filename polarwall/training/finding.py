"""How the detector and the distance map learn from slabs."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from polarwall.core.artery import Name
from polarwall.core.geometry import Array
from polarwall.localisation.stack import piece
from polarwall.networks.shapes import DETECTOR_STRIDE, NAMES, STACK_PIXEL_MM, Detection, Lumen
from polarwall.training.examples import ABSENT, SLAB_PIXELS, SLAB_SLICES
from polarwall.training.lesson import Batch, collate, jitter_intensity
from polarwall.training.records import UNKNOWN

CENTRE_SD_MM = 1.5
DISTANCE_CROP = 64
RIM_MM = 1.5  # Distances are taught this far out into the wall, so that touching lumens come apart.
DETECTOR_CROPS = [(224, 224), (160, 192), (160, 192), (64, 224), (96, 128)]
MAIN = [NAMES.index(Name.CCA), NAMES.index(Name.ICA)]
EXTERNAL_WITHIN_MM = 25.0  # Of the internal carotid.


def _middles(record: Array, index: int) -> Array:
    """[lumen, 2]: the row and column of each lumen in one slice."""
    return record["lumens"][index][record["names"][index] > ABSENT].mean(axis=1)


def _draw_slice(record: Array, generator: Generator) -> int:
    """Mostly one with all its neighbours, as in a real stack. Where labels are sparse, one that has any."""
    if UNKNOWN in record["names"]:
        return int(generator.choice(np.flatnonzero((record["names"] > ABSENT).any(axis=1))))
    return int(
        generator.binomial(SLAB_SLICES - 1, 0.5) if generator.random() < 0.4 else generator.integers(SLAB_SLICES)
    )


def _labelled(
    record: Array, index: int, middle: Array, shape: tuple[int, int], generator: Generator
) -> dict[str, Array]:
    """A piece of a slab with its labels. It may lack neighbours, or be cut off front and back like a coronal slab."""
    corner, slices = np.round(middle - np.array(shape) / 2).astype(int), record["image"]
    alone = generator.random() < 0.08
    image = piece(slices[index : index + 1], 0, corner, shape) if alone else piece(slices, index, corner, shape)
    lumens, names = record["lumens"][index] - corner.astype(np.float32), record["names"][index]
    first, last = 0, shape[0]
    if generator.random() < 0.3:
        first, last = int(generator.integers(shape[0] // 4)), shape[0] - int(generator.integers(shape[0] // 3))
        image[:, :first] = image[:, last:] = 0
    rows, columns = lumens.mean(axis=1).T
    seen = (names > ABSENT) & (rows >= first) & (rows < last) & (columns >= 0) & (columns < shape[1])
    return {
        "image": image,
        "lumens": lumens,
        "names": np.where(seen, names, ABSENT),
        "unknown": names == UNKNOWN,
        "left": np.array([0, 0, 1, 1], np.float32),
        "half_widths_mm": record["half_widths_mm"][index],
        "bright": np.array([record["bright"]], np.float32),
    }


def _augmented(batch: Batch) -> Batch:
    """With other intensities, and half of the pieces mirrored, which swaps their sides."""
    half, image = len(batch["image"]) // 2, jitter_intensity(batch["image"])
    lumens, left = batch["lumens"].clone(), batch["left"].clone()
    image[:half] = image[:half].flip(-1)
    lumens[:half, ..., 1], left[:half] = image.shape[-1] - 1 - lumens[:half, ..., 1], 1 - left[:half]
    return {**batch, "image": image, "lumens": lumens, "left": left}


def _pixels(shape: torch.Size, stride: int, device: torch.device) -> Tensor:
    """[row, column, 2]: where each output lies among the input's pixels."""
    axes = (torch.arange(count, device=device) * stride + (stride - 1) / 2 for count in shape[-2:])
    return torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)


def _known(batch: Batch, apart_mm: Tensor) -> Tensor:
    """[piece, row, column]: within a labelled artery, or where no unlabelled one can be. `apart_mm` is by lumen."""
    unknown, labelled = batch["unknown"][..., None, None], (batch["names"] != ABSENT)[..., None, None]
    in_doubt = unknown[:, ::2] | (unknown[:, 1::2] & (apart_mm[:, ::2] < EXTERNAL_WITHIN_MM))
    return (labelled & (apart_mm < batch["half_widths_mm"][..., None, None])).any(dim=1) | ~in_doubt.any(dim=1)


def _apart_mm(batch: Batch, pixels: Tensor) -> Tensor:
    """[piece, lumen, row, column]: from the middle of each lumen."""
    return (pixels - batch["lumens"].mean(dim=2)[:, :, None, None]).norm(dim=-1) * STACK_PIXEL_MM


class DetectorLesson:
    def batch(self, records: list[Array], generator: Generator) -> Batch:
        shape = DETECTOR_CROPS[generator.integers(len(DETECTOR_CROPS))]
        half, pieces = np.array(shape) / 2, []
        for record in records:
            index = _draw_slice(record, generator)
            middles = _middles(record, index)
            aim = middles[generator.integers(len(middles))] if len(middles) else generator.uniform(0, SLAB_PIXELS, 2)
            middle = (aim + generator.uniform(-0.7, 0.7, 2) * half).clip(half, SLAB_PIXELS - half)
            pieces.append(_labelled(record, index, middle, shape, generator))
        return collate(pieces)

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        batch = _augmented(batch)
        found = network(batch["image"])
        apart_mm = _apart_mm(batch, _pixels(found.shape, DETECTOR_STRIDE, found.device))
        bells = torch.exp(-0.5 * (apart_mm / CENTRE_SD_MM) ** 2)
        heat, nearest = (bells * (batch["names"] != ABSENT)[..., None, None]).max(dim=1)

        def of_nearest(key: str) -> Tensor:
            return batch[key].gather(1, nearest.flatten(1)).view_as(nearest)

        def binary(channel: Detection, target: Tensor) -> Tensor:
            return functional.binary_cross_entropy_with_logits(found[:, channel], target, reduction="none")

        names = found[:, Detection.CCA : Detection.ECA + 1].log_softmax(dim=1)
        names = torch.cat([names, names[:, MAIN].logsumexp(dim=1, keepdim=True)], dim=1)  # See COMMON_OR_INTERNAL.
        details = (
            functional.nll_loss(names, of_nearest("names").long().clamp(min=0), reduction="none")
            + 0.3 * binary(Detection.LEFT, of_nearest("left"))
            + 0.5 * binary(Detection.BRIGHT, batch["bright"][..., None].expand_as(heat))
            + 0.1 * (found[:, Detection.HALF_WIDTH] - of_nearest("half_widths_mm")).abs()
        )
        return (_known(batch, apart_mm) * binary(Detection.CENTRE, heat) + 0.7 * heat * details).sum() / (
            25 * len(found)
        )


class DistanceLesson:
    def batch(self, records: list[Array], generator: Generator) -> Batch:
        pieces = []
        for record in records:
            index = _draw_slice(record, generator)
            middles = _middles(record, index)
            middle = generator.uniform(40, SLAB_PIXELS - 40, 2)
            if len(middles) and generator.random() < 0.85:
                middle = middles[generator.integers(len(middles))] + generator.uniform(-22, 22, 2)
            pieces.append(_labelled(record, index, middle, (DISTANCE_CROP, DISTANCE_CROP), generator))
        return collate(pieces)

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        batch = _augmented(batch)
        found = network(batch["image"])
        pixels = _pixels(found.shape, 1, found.device)
        depths = _depths_mm(batch["lumens"], pixels)
        dark = (batch["names"] != ABSENT) & (batch["bright"] == 0)
        depth = depths.masked_fill(~dark[..., None, None], -100).amax(dim=1)
        distance = (found[:, Lumen.DISTANCE] - depth.clamp(min=0)).square()
        weights = torch.where(depth > -RIM_MM, 1.0, 0.003)
        lumen = (depth / STACK_PIXEL_MM + 0.5).clamp(0, 1)
        carotid = functional.binary_cross_entropy_with_logits(found[:, Lumen.CAROTID], lumen, reduction="none")
        return 20 * (_known(batch, _apart_mm(batch, pixels)) * (weights * distance + carotid)).mean()


def _depths_mm(lumens: Tensor, pixels: Tensor) -> Tensor:
    """[piece, lumen, row, column]: the distance to the nearest corner of each contour, negative outside it."""
    middles = lumens.mean(dim=2, keepdim=True)
    distances, nearest = torch.cdist(pixels.flatten(0, 1)[None, None], lumens).min(dim=-1)
    corners = lumens.gather(2, nearest[..., None].expand(-1, -1, -1, 2))
    within = (pixels.flatten(0, 1) - middles).norm(dim=-1) < (corners - middles).norm(dim=-1)
    return (torch.where(within, distances, -distances) * STACK_PIXEL_MM).unflatten(-1, pixels.shape[:2])
