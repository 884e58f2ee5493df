"""How the distance map learns from slabs: the depth in every dark lumen, and what kind of vessel that is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from polarwall.networks.shapes import STACK_PIXEL_MM, Kind, Lumen
from polarwall.simulation.lumens import OUTSIDE_MM
from polarwall.training.augmentation import coin, weighted_choice
from polarwall.training.examples import DEPTH_STEP_MM, UNKNOWN, UNNAMED_CAROTID
from polarwall.training.pieces import cut_pieces, draw_slices, in_slices
from polarwall.training.task import Batch, Task

CROP = (80, 80)
LARGEST_TURN = 0.45
UPSIDE_DOWN_SHARE = 0.15  # As in a loop.
RIM_MM = 1.5  # Depths are taught this far out into the wall, so that touching lumens come apart.
NAME_WEIGHT = 0.5  # Which carotid a lumen is matters less than whether it is one.


class DistanceTask(Task):
    fields = ("image", "depths", "kinds", "names")

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        slices = draw_slices(batch["names"])
        depth, kinds = in_slices(batch["depths"], slices) * DEPTH_STEP_MM, in_slices(batch["kinds"], slices)
        reversed_axes = [coin(slices, share) for share in (0.5, 0, UPSIDE_DOWN_SHARE)]
        signs = 1 - 2.0 * torch.stack(reversed_axes, dim=1)
        pieces = cut_pieces(batch["image"], slices, _middles(depth, kinds), CROP, LARGEST_TURN, signs)
        depth = torch.where(pieces.imaged, pieces.labels(depth, "bilinear") / pieces.scales[:, None, None], OUTSIDE_MM)
        kinds = pieces.labels(kinds, "nearest").long()
        found = network(pieces.image)

        known, kinds, near = kinds != UNKNOWN, kinds.clamp(min=0), depth > -RIM_MM
        distance = functional.smooth_l1_loss(found[:, Lumen.DISTANCE], depth.clamp(min=0), reduction="none", beta=0.5)
        names = found[:, Lumen.FIRST_KIND :].log_softmax(dim=1)
        carotid = names[:, Kind.CCA : Kind.ECA + 1].logsumexp(dim=1, keepdim=True)
        named = torch.cat([names, carotid], dim=1).gather(1, kinds[:, None])[:, 0]
        in_lumen = torch.where(_is_open_carotid(kinds), torch.lerp(carotid[:, 0], named, NAME_WEIGHT), named)
        share = (depth / STACK_PIXEL_MM + 0.5).clamp(0, 1)
        cross_entropy = -share * in_lumen - (1 - share) * names[:, Kind.TISSUE]
        # A wide lumen has many pixels, and would otherwise outweigh a narrow one.
        weights = (1 + near * _importance(kinds)) / (1 + 0.4 * depth.clamp(min=0))
        return 20 * (known * (torch.where(near, 0.5, 0.05) * distance + weights * cross_entropy)).mean()


def _is_open_carotid(kinds: Tensor) -> Tensor:
    return ((kinds >= Kind.CCA) & (kinds <= Kind.ECA)) | (kinds == UNNAMED_CAROTID)


def _importance(kinds: Tensor) -> Tensor:
    """Beyond that of any other vessel."""
    return 2.0 * (_is_open_carotid(kinds) | (kinds == Kind.OCCLUDED))


def _middles(depth_mm: Tensor, kinds: Tensor) -> Tensor:
    """[piece, 2]: mostly near a carotid, whatever its size."""
    weights = _importance(kinds) * ((depth_mm > 0) & (depth_mm < 1)) + 1e-3 * (kinds != UNKNOWN)
    pixels, columns = weighted_choice(weights.flatten(1)), kinds.shape[-1]
    middles = torch.stack([pixels % columns, pixels // columns], dim=1).float()
    return middles + CROP[0] * 0.6 * (torch.rand_like(middles) - 0.5)
