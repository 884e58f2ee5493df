"""How the detector learns from slabs."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from polarwall.networks.shapes import DETECTOR_STRIDE, STACK_PIXEL_MM, Detection
from polarwall.training.augmentation import coin, weighted_choice
from polarwall.training.examples import ABSENT, SLAB_SHAPE, UNKNOWN
from polarwall.training.pieces import cut_pieces, draw_slices, in_slices
from polarwall.training.task import Batch, Task

CENTRE_SD_MM = 1.5
CROPS = ((160, 224), (128, 192), (64, 224), (128, 96), (96, 128), (64, 64))
LARGEST_TURN = 0.25
ANYWHERE_SHARE = 0.12  # Of pieces. The others hold a carotid, if their slice does.
BACK_TO_FRONT_SHARE = 0.2  # Those that are turned to face backwards, as under a wrong affine.
EXTERNAL_WITHIN_MM = 25.0  # Of the internal carotid.


class DetectorTask(Task):
    fields = ("image", "lumens", "half_widths_mm", "names", "bright")

    def __init__(self, crops: tuple[tuple[int, int], ...] = CROPS) -> None:
        self.crops = crops

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        shape, slices = self.crops[int(torch.randint(len(self.crops), ()))], draw_slices(batch["names"])
        names, half_widths_mm, lumens = (in_slices(batch[key], slices) for key in ("names", "half_widths_mm", "lumens"))
        centres = lumens.mean(dim=2).flip(-1)
        mirrored, turned = coin(slices, 0.5), coin(slices, BACK_TO_FRONT_SHARE)
        signs = 1 - 2.0 * torch.stack([mirrored, turned, torch.zeros_like(turned)], dim=1)
        pieces = cut_pieces(batch["image"], slices, _middles(centres, names, shape), shape, LARGEST_TURN, signs)
        found = network(pieces.image)

        places = functional.avg_pool2d(pieces.places.movedim(-1, 1), DETECTOR_STRIDE)
        apart_mm = (places[:, None] - centres[..., None, None]).square().sum(dim=2).sqrt() * STACK_PIXEL_MM
        bells = torch.exp(-0.5 * (apart_mm / (CENTRE_SD_MM * pieces.scales.view(-1, 1, 1, 1))) ** 2)
        heat, nearest = (bells * (names > ABSENT)[..., None, None]).max(dim=1)
        heat = heat * pieces.imaged[:, ::DETECTOR_STRIDE, ::DETECTOR_STRIDE]

        def of_nearest(values: Tensor) -> Tensor:
            return values.gather(1, nearest.flatten(1)).view_as(nearest)

        def binary(channel: Detection, target: Tensor) -> Tensor:
            target = target.float().expand_as(heat)
            return functional.binary_cross_entropy_with_logits(found[:, channel], target, reduction="none")

        named = found[:, Detection.CCA : Detection.ECA + 1].log_softmax(dim=1)
        named = torch.cat([named, named[:, :2].logsumexp(dim=1, keepdim=True)], dim=1)  # See COMMON_OR_INTERNAL.
        details = (
            -named.gather(1, of_nearest(names).long().clamp(min=0)[:, None])[:, 0] * ~turned[:, None, None]
            + 0.6 * binary(Detection.LEFT, (nearest >= 2) != mirrored[:, None, None])
            + 0.5 * binary(Detection.BRIGHT, batch["bright"][:, None, None])
            + 0.5 * binary(Detection.BACK_TO_FRONT, turned[:, None, None])
            + 0.1 * (found[:, Detection.HALF_WIDTH] - of_nearest(half_widths_mm / pieces.scales[:, None])).abs()
        )
        centre = _known(names, half_widths_mm, apart_mm) * binary(Detection.CENTRE, heat)
        return (centre + 0.7 * heat * details).sum() / (25 * len(found))


def _middles(centres: Tensor, names: Tensor, shape: tuple[int, int]) -> Tensor:
    """[piece, 2]: near one of the centres [piece, lumen, 2], and as far within the slab as the shape needs."""
    aims = in_slices(centres, weighted_choice((names > ABSENT).float()))
    aimed = (names > ABSENT).any(dim=1) & ~coin(aims[:, 0], ANYWHERE_SHARE)
    middles = []
    for aim, size, whole in zip(aims.T, shape[::-1], SLAB_SHAPE[:0:-1], strict=True):
        draw = torch.rand_like(aim)
        middles.append(
            torch.where(aimed, aim + 0.7 * size * (draw - 0.5), whole * draw).clamp(size / 2, whole - size / 2)
        )
    return torch.stack(middles, dim=1)


def _known(names: Tensor, half_widths_mm: Tensor, apart_mm: Tensor) -> Tensor:
    """[piece, row, column]: within a labelled artery, or where no unlabelled one can be. `apart_mm` is by lumen."""
    unknown, labelled = (names == UNKNOWN)[..., None, None], (names > ABSENT)[..., None, None]
    in_doubt = unknown[:, ::2] | (unknown[:, 1::2] & (apart_mm[:, ::2] < EXTERNAL_WITHIN_MM))
    return (labelled & (apart_mm < half_widths_mm[..., None, None])).any(dim=1) | ~in_doubt.any(dim=1)
