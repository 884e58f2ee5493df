"""How the detector learns from slabs."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from polarwall.core.artery import Name
from polarwall.core.geometry import Array
from polarwall.localisation.stack import piece
from polarwall.networks.shapes import DETECTOR_STRIDE, NAMES, STACK_PIXEL_MM, Detection
from polarwall.training.examples import ABSENT, SLAB_SHAPE, UNKNOWN, draw_slice
from polarwall.training.task import Batch, Task, collate, jitter_intensity

CENTRE_SD_MM = 1.5
DETECTOR_CROPS = [(160, 192), (128, 192), (128, 160), (64, 224), (96, 96), (128, 96), (96, 64), (64, 96), (64, 64)]
BACK_TO_FRONT_EVERY = 5  # One piece in this many is turned to face backwards, as under a wrong affine.
MAIN = [NAMES.index(Name.CCA), NAMES.index(Name.ICA)]
EXTERNAL_WITHIN_MM = 25.0  # Of the internal carotid.


def _middles(record: Array, index: int) -> Array:
    """[lumen, 2]: the row and column of each lumen in one slice."""
    return record["lumens"][index][record["names"][index] > ABSENT].mean(axis=1)


def _labelled(
    record: Array, index: int, middle: Array, shape: tuple[int, int], generator: Generator
) -> dict[str, Array]:
    """A piece of a slab with its labels. It may lack neighbours, or be cut off as a coronal slab or a crop is."""
    corner, slices = np.round(middle - np.array(shape) / 2).astype(int), record["image"]
    alone = generator.random() < 0.08
    image = piece(slices[index : index + 1], 0, corner, shape) if alone else piece(slices, index, corner, shape)
    lumens, names = record["lumens"][index] - corner.astype(np.float32), record["names"][index]
    seen = names > ABSENT
    for axis, (size, places) in enumerate(zip(shape, lumens.mean(axis=1).T, strict=True), start=1):
        first, last = 0, size
        if generator.random() < 0.3:
            first, last = int(generator.integers(size // 4)), size - int(generator.integers(size // 3))
            across = np.moveaxis(image, axis, 0)
            across[:first] = across[last:] = 0
        seen &= (places >= first) & (places < last)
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
    """With other intensities, half of the pieces mirrored, which swaps their sides, and a few back to front."""
    half, image = len(batch["image"]) // 2, jitter_intensity(batch["image"])
    lumens, left = batch["lumens"].clone(), batch["left"].clone()
    image[:half] = image[:half].flip(-1)
    lumens[:half, ..., 1], left[:half] = image.shape[-1] - 1 - lumens[:half, ..., 1], 1 - left[:half]
    turned = torch.arange(len(image), device=image.device) % BACK_TO_FRONT_EVERY == BACK_TO_FRONT_EVERY - 1
    image[turned] = image[turned].flip(-2)
    lumens[turned, ..., 0] = image.shape[-2] - 1 - lumens[turned, ..., 0]
    return {**batch, "image": image, "lumens": lumens, "left": left, "back_to_front": turned.float()}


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


class DetectorTask(Task):
    def batch(self, records: list[Array], generator: Generator) -> Batch:
        shape = DETECTOR_CROPS[generator.integers(len(DETECTOR_CROPS))]
        half, pieces = np.array(shape) / 2, []
        for record in records:
            index = draw_slice(record, generator)
            middles = _middles(record, index)
            aim = middles[generator.integers(len(middles))] if len(middles) else generator.uniform(0, SLAB_SHAPE[1:])
            middle = (aim + generator.uniform(-0.7, 0.7, 2) * half).clip(half, SLAB_SHAPE[1:] - half)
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
            * (1 - batch["back_to_front"][:, None, None])
            + 0.6 * binary(Detection.LEFT, of_nearest("left"))
            + 0.5 * binary(Detection.BRIGHT, batch["bright"][..., None].expand_as(heat))
            + 0.5 * binary(Detection.BACK_TO_FRONT, batch["back_to_front"][:, None, None].expand_as(heat))
            + 0.1 * (found[:, Detection.HALF_WIDTH] - of_nearest("half_widths_mm")).abs()
        )
        return (_known(batch, apart_mm) * binary(Detection.CENTRE, heat) + 0.7 * heat * details).sum() / (
            25 * len(found)
        )
