"""How a tracing network learns: what other cameras and scanners do to an image, and the loss."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from polarwall.core.geometry import Array
from polarwall.training.task import Batch, Task
from polarwall.vessel_tree.learning.networks import Tracer
from polarwall.vessel_tree.maps import Map

RIDGE_WEIGHTS = {2: 1.0, 3: 3.0}  # By dimensions. A line fills less of a volume than of a plane.
RADIUS_WEIGHTS = {2: 0.1, 3: 0.6}
BRANCH_WEIGHT = 0.03
EXTRA_NOISE = 0.08  # In a volume: at most this share of the vessels' contrast.
REFLEX_RADIUS = 2.0  # Pixels. Thinner vessels show none.
BLANK_SHARE = 0.04
LESIONS = 4  # In a patch that has any.


class TracingTask(Task):
    def batch(self, records: list[Array], generator: np.random.Generator) -> Batch:
        layers = torch.from_numpy(np.stack(records))
        image, targets, weight = layers[:, : -len(Map) - 1], layers[:, -len(Map) - 1 : -1], layers[:, -1]
        if image.dim() == 4:
            layers[torch.rand(len(layers)) < BLANK_SHARE, :-1] *= 1e-3  # Such as glare, or a plain surround.
            image = torch.stack(
                [_rephotographed(_other_eye(*each, generator), generator) for each in zip(image, targets, strict=True)]
            )
        else:
            image = image + torch.randn_like(image) * EXTRA_NOISE * (2 * torch.rand(len(image), 1, 1, 1, 1) - 1).relu()
        return {"image": image, "targets": targets, "weight": weight}

    def loss(self, network: Tracer, batch: Batch) -> Tensor:
        features = network.describe(batch["image"])
        vessel, ridge, branch, radius = network.logits(features).unbind(1)
        true_vessel, true_ridge, true_branch, true_radius = batch["targets"].unbind(1)
        weight, entropy = batch["weight"], functional.binary_cross_entropy_with_logits
        on_axis = true_ridge * weight / ((true_ridge * weight).mean() + 1e-3)
        return (
            network.vessel_loss(features, vessel, true_vessel, weight)
            + RIDGE_WEIGHTS[network.dims] * entropy(ridge, true_ridge, weight)
            + BRANCH_WEIGHT * entropy(branch, true_branch, on_axis)
            + RADIUS_WEIGHTS[network.dims] * ((radius - true_radius.clamp(min=0.3).log()).abs() * on_axis).mean()
        )


def _other_eye(image: Tensor, targets: Tensor, generator: np.random.Generator) -> Tensor:
    """A young eye's wide vessels shine along their middles, and through a pale one the choroid's show as soft bands."""
    shown, side = image[1:2] != 0, image.shape[-1]
    if generator.random() < 0.3:
        wide = (targets[Map.RADIUS] - REFLEX_RADIUS).clamp(0, 1)
        image = image * (1 - generator.uniform(0.2, 0.75) * targets[Map.RIDGE] * wide)
    if generator.random() < 0.3:
        coarse = torch.randn(1, 1, *generator.integers((3, 5), (7, 12)).tolist())
        bands = torch.exp(
            -((functional.interpolate(coarse, (side, side), mode="bicubic")[0] / generator.uniform(0.3, 0.9)) ** 2)
        )
        colour = torch.tensor([generator.uniform(1, 2.5), 1, generator.random()])[:, None, None]
        image = image + (bands - bands.mean()) * colour * generator.uniform(0, 1.2)
    return image * shown


def _rephotographed(image: Tensor, generator: np.random.Generator) -> Tensor:
    """[colour, row, column] of contrast, as if with other colours, optics, noise and disease."""
    chance, shown = generator.random(8), image[1:2] != 0
    if chance[6] < 0.3:  # Vessels fade in places.
        image = image * (0.45 * _noise(image[:1].shape, generator.uniform(20, 56)) - 0.1).exp()
    if chance[7] < 0.15:  # Out of focus under sharp grain, with or without a sharp core.
        soft = _resized(_resized(image, round(image.shape[-1] / generator.uniform(3, 8))), image.shape[-1])
        image = torch.lerp(image, soft, generator.uniform(0.6, 1)) + _noise(image.shape, 2) * generator.uniform(0, 0.3)
    if chance[0] < 0.3:
        image = image + _lesions(image.shape[-1], generator)
    if chance[1] < 0.12:  # Red-free, or turned to grey.
        image = torch.lerp(image[1], image.mean(0), generator.random()).expand_as(image)
    elif chance[1] < 0.35:  # Red that is saturated, or blue that is dark.
        image = image * torch.tensor([generator.random(), 1, generator.random()])[:, None, None]
    if chance[2] < 0.4:
        image = image + _noise(image.shape, generator.uniform(1, 2.5)) * generator.uniform(0, 0.35)
    if chance[3] < 0.35:  # Blurred, or sharpened.
        image = torch.lerp(image, _resized(_resized(image, image.shape[-1] // 2), image.shape[-1]), chance[4] * 2 - 1)
    if chance[5] < 0.3:
        image = image + _noise(image.shape, generator.uniform(6, 30)) * generator.uniform(0, 0.4)
    gains = generator.normal(-0.05, 0.28) + generator.normal(0, 0.12, (3, 1, 1))
    return image * shown * torch.from_numpy(gains).exp().float()


def _resized(image: Tensor, side: int) -> Tensor:
    return functional.interpolate(image[None], (side, side), mode="bilinear", antialias=side < image.shape[-1])[0]


def _noise(shape: torch.Size, grain: float) -> Tensor:
    """Partly the same in every colour."""
    side = round(shape[-1] / grain)
    noise = torch.randn(shape[0], side, side)
    return _resized(noise + noise[len(noise) // 2], shape[-1]) * 0.7


def _lesions(side: int, generator: np.random.Generator) -> Tensor:
    """Bright exudates and dark haemorrhages, with ragged edges."""
    places = torch.rand(2, LESIONS, 1, 1) * side
    sizes = torch.exp(torch.rand(LESIONS, 1, 1) * 2.3 + 0.5)
    pixels = torch.arange(side)
    distances = torch.hypot(pixels[:, None] - places[0], pixels - places[1]) / sizes
    ragged = distances.amin(0) + 0.25 * _resized(torch.randn(1, side // 6, side // 6), side)
    return torch.sigmoid((1 - ragged) * generator.uniform(3, 10)) * generator.uniform(-2.5, 4)
