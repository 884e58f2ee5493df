"""How the distance map learns from slabs: the depth in every dark lumen, and what kind of vessel that is."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from polarwall.core.geometry import Array
from polarwall.localisation.stack import piece
from polarwall.networks.shapes import OPEN_CAROTID, STACK_PIXEL_MM, Kind, Lumen
from polarwall.simulation.lumens import OUTSIDE_MM
from polarwall.training.examples import DEPTH_STEP_MM, SLAB_SHAPE, UNKNOWN, UNNAMED_CAROTID, draw_slice
from polarwall.training.task import Batch, Task, collate, jitter_intensity

CROP = 88
SEEN = 64  # Of a crop, once it has been turned and scaled.
LARGEST_TURN, LARGEST_SCALE = 0.45, 1.2
RIM_MM = 1.5  # Depths are taught this far out into the wall, so that touching lumens come apart.
OUTSIDE = round(OUTSIDE_MM / DEPTH_STEP_MM)
NAME_WEIGHT = 0.4  # Which carotid a lumen is matters less than whether it is one.
KIND_WEIGHTS = [1.0, 2.0, 2.0, 2.0, 3.0, 1.0, 1.0, 2.0]  # By `Kind`, and then for an unnamed carotid.


class DistanceTask(Task):
    def batch(self, records: list[Array], generator: Generator) -> Batch:
        return collate([_crop(record, generator) for record in records])

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        image, depth, kinds = _turned_and_scaled(batch)
        found = network(jitter_intensity(image))
        known, kinds = kinds != UNKNOWN, kinds.clamp(min=0)
        distance = functional.smooth_l1_loss(found[:, Lumen.DISTANCE], depth.clamp(min=0), reduction="none", beta=0.5)
        distance = distance * torch.where(depth > -RIM_MM, 1.0, 0.1)

        names = found[:, Lumen.FIRST_KIND :].log_softmax(dim=1)
        carotid = names[:, OPEN_CAROTID].logsumexp(dim=1, keepdim=True)
        named = torch.cat([names, carotid], dim=1).gather(1, kinds[:, None])[:, 0]
        is_carotid = torch.isin(kinds, kinds.new_tensor([*OPEN_CAROTID, UNNAMED_CAROTID]))
        in_lumen = torch.where(is_carotid, torch.lerp(carotid[:, 0], named, NAME_WEIGHT), named)
        share = (depth / STACK_PIXEL_MM + 0.5).clamp(0, 1)
        cross_entropy = -share * in_lumen - (1 - share) * names[:, Kind.TISSUE]
        # A wide lumen has many pixels, and would otherwise outweigh a narrow one.
        weights = torch.where(depth > -RIM_MM, depth.new_tensor(KIND_WEIGHTS)[kinds], 1)
        weights = weights / (1 + 0.4 * depth.clamp(min=0))
        return 20 * (known * (0.5 * distance + weights * cross_entropy)).mean()


def _turned_and_scaled(batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """The image, the depth in mm and the kinds. Some crops are only cut down, and so stay as sharp as they were."""
    count, device = len(batch["image"]), batch["image"].device
    turn, zoom, draws = 2 * torch.rand(3, count, device=device) - 1
    moved = draws < 0.4
    turn, scale = LARGEST_TURN * turn * moved, LARGEST_SCALE ** (zoom * moved)
    cos, sin, zero = turn.cos(), turn.sin(), torch.zeros_like(turn)
    matrices = torch.stack([cos, -sin, zero, sin, cos, zero], dim=1) * (SEEN / CROP / scale)[:, None]
    with torch.autocast(device.type, enabled=False):
        grid = functional.affine_grid(matrices.view(-1, 2, 3), [count, 1, SEEN, SEEN], align_corners=False)

    def sampled(values: Tensor, mode: str) -> Tensor:
        return functional.grid_sample(values.float(), grid, mode, "border", align_corners=False)

    depth = sampled(batch["depths"][:, None], "bilinear")[:, 0] * DEPTH_STEP_MM * scale[:, None, None]
    return sampled(batch["image"], "bilinear"), depth, sampled(batch["kinds"][:, None], "nearest")[:, 0].long()


def _crop(record: Array, generator: Generator) -> dict[str, Array]:
    """Mostly near a carotid. Half are mirrored, some upside down, and some lack neighbours or lie at a scan's edge."""
    index = draw_slice(record, generator)
    depths, kinds = record["depths"][index], record["kinds"][index]
    carotids = np.argwhere((depths > 0) & (depths < 1 / DEPTH_STEP_MM) & (kinds != Kind.VEIN) & (kinds != Kind.OTHER))
    middle = generator.uniform(0, SLAB_SHAPE[1:])
    if len(carotids) and (generator.random() < 0.85 or UNKNOWN in record["names"]):
        middle = carotids[generator.integers(len(carotids))] + generator.uniform(-18, 18, 2)
    margin = (CROP - SEEN) // 2
    corner = (middle - CROP / 2).clip(-margin, np.subtract(SLAB_SHAPE[1:], CROP - margin)).astype(int)
    box = tuple(slice(first + margin, first + margin + CROP) for first in corner)
    slices, at = (record["image"][index : index + 1], 0) if generator.random() < 0.05 else (record["image"], index)
    image = piece(slices, at, corner, (CROP, CROP))
    depths, kinds = np.pad(depths, margin, constant_values=OUTSIDE)[box], np.pad(kinds, margin, "edge")[box]
    if generator.random() < 0.2:
        cut, width = [slice(None), slice(None)], margin + int(generator.integers(1, SEEN // 3))
        cut[generator.integers(2)] = slice(width) if generator.random() < 0.5 else slice(-width, None)
        image[:, *cut], depths[*cut] = 0, OUTSIDE
    step = 1 if generator.random() < 0.5 else -1
    order = 1 if generator.random() < 0.8 else -1
    return {"image": image[::order, :, ::step], "depths": depths[:, ::step], "kinds": kinds[:, ::step]}
