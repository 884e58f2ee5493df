"""Random pieces of slabs, as the detector and the distance map see a stack. Places are column, row."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from polarwall.networks.shapes import STACK_CONTEXT
from polarwall.training.augmentation import Warp, coin, offsets, rescanned, uniform, weighted_choice
from polarwall.training.examples import ABSENT, SLAB_SHAPE, SLAB_SLICES, UNKNOWN

ZOOM = 1.22
WAVELENGTHS_PIXELS = (16.0, 120.0)
ALONE_SHARE = 0.06  # Of pieces: those without neighbours, like a single slice.
CUT_SHARE = 0.25  # Along each axis: those that end, as a coronal slab or a crop does.
LEAN_PIXELS, SLIP_PIXELS = 1.2, 0.7  # From one slice to the next: in a tilted neck, and in one that moved.


@dataclass(frozen=True, eq=False)
class Pieces:
    image: Tensor  # [piece, context, row, column]
    places: Tensor  # [piece, row, column, 2] in the slab.
    imaged: Tensor  # [piece, row, column]
    scales: Tensor  # [piece]: the slab's pixels in one of the piece's.

    def labels(self, planes: Tensor, mode: str) -> Tensor:
        """From the slabs' [piece, row, column] to the pieces'."""
        return functional.grid_sample(planes[:, None].float(), _grid(self.places), mode, "border", False)[:, 0]


def draw_slices(names: Tensor) -> Tensor:
    """Mostly one with all its neighbours, as in a real stack. Where labels are sparse, one that has any."""
    places = torch.arange(SLAB_SLICES, device=names.device)
    middling = (2.0 ** places.minimum(places.flip(0))).clamp(max=4)
    is_sparse = (names == UNKNOWN).flatten(1).any(dim=1, keepdim=True)
    return weighted_choice(torch.where(is_sparse, (names > ABSENT).any(dim=2), middling))


def in_slices(slabs: Tensor, slices: Tensor) -> Tensor:
    """`slices` has one index, or a row of them, for each slab."""
    return slabs[torch.arange(len(slabs), device=slabs.device).view(-1, *[1] * (slices.dim() - 1)), slices]


def cut_pieces(
    slabs: Tensor, slices: Tensor, middles: Tensor, shape: tuple[int, int], turn: float, signs: Tensor
) -> Pieces:
    """`signs` is [piece, 3]: −1 reverses the columns, the rows or the slices."""
    warp = Warp.draw(slabs, turn, ZOOM, WAVELENGTHS_PIXELS)
    places = (middles[:, None] + warp(offsets(shape, slabs)) * signs[:, None, :2]).view(-1, *shape, 2)
    steps = (torch.arange(STACK_CONTEXT, device=slabs.device) - STACK_CONTEXT // 2) * ~coin(signs, ALONE_SHARE)
    context = (slices[:, None] + steps * signs[:, 2:].long()).clamp(0, SLAB_SLICES - 1)
    grids = _grid(places[:, None] + _shifts(context - slices[:, None])[:, :, None, None]).flatten(0, 1)
    planes = in_slices(slabs, context).flatten(0, 1)[:, None].float()
    image = functional.grid_sample(planes, grids, "bicubic", "border", False).view(-1, STACK_CONTEXT, *shape).abs()
    imaged = (_grid(places).abs() < 1).all(dim=-1) & _span(signs, shape[0])[..., None] & _span(signs, shape[1])[:, None]
    return Pieces(rescanned(image * imaged[:, None]), places, imaged, warp.scales)


def _shifts(steps: Tensor) -> Tensor:
    """[piece, context, 2], for slices that lie these steps from the middle one."""
    lean, slip = torch.randn(2, len(steps), 1, 2, device=steps.device)
    lean, slip = lean * uniform(lean, 0, LEAN_PIXELS, 0.3), slip * uniform(slip, 0, SLIP_PIXELS, 0.2)
    return steps[..., None] * lean + steps[..., None] % 2 * slip  # Odd and even slices are acquired at different times.


def _span(like: Tensor, size: int) -> Tensor:
    """[piece, size]: what is left along one axis."""
    shares = torch.arange(size, device=like.device) / size
    return ~coin(like, CUT_SHARE) | ((shares >= uniform(like, -0.1, 0.3)) & (shares < uniform(like, 0.7, 1.1)))


def _grid(places: Tensor) -> Tensor:
    columns, rows = (2 * places + 1).unbind(-1)
    return torch.stack([columns / SLAB_SHAPE[2], rows / SLAB_SHAPE[1]], dim=-1) - 1
