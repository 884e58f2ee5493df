"""However an example is warped, mirrored and cut, what is taught stays on the image."""

import numpy as np
import pytest
from runs import require

from polarwall.networks.shapes import PATCH_CONTEXT, PATCH_PIXEL_MM, PATCH_PIXELS, STACK_PIXEL_MM, Detection, Kind

require("torch", "ignite")

import torch  # noqa: E402

from polarwall.networks.polar import Polar, sample_radii_mm, to_polar  # noqa: E402
from polarwall.training.detector import DetectorTask  # noqa: E402
from polarwall.training.distance import DistanceTask  # noqa: E402
from polarwall.training.examples import ABSENT, DEPTH_STEP_MM, SLAB, SLAB_SHAPE  # noqa: E402
from polarwall.training.polar import PolarTask  # noqa: E402

COUNT = 32
PLACE, RADIUS_MM = (70, 140), 4.0


def slabs():
    """One dark left common carotid in even tissue, with a bright mark behind it and to its left."""
    rows, columns = np.indices(SLAB_SHAPE[1:]) - np.reshape(PLACE, (2, 1, 1))
    depth_mm = RADIUS_MM - np.hypot(rows, columns) * STACK_PIXEL_MM
    record = np.zeros(1, SLAB)
    record["image"] = np.where(depth_mm > 0, 0.15, 1) + 2 * (np.hypot(rows - 9, columns - 9) < 3)
    record["depths"], record["kinds"] = depth_mm.clip(-2) / DEPTH_STEP_MM, Kind.CCA * (depth_mm > -2)
    record["names"], record["lumens"], record["half_widths_mm"] = [ABSENT, ABSENT, 0, ABSENT], PLACE, RADIUS_MM
    return [record[0]] * COUNT


def taught(task, channels, stride, seed):
    """The middle slice of each piece, and the way in which the loss pushes each output from zero."""
    seen = {}

    def network(image):
        found = torch.zeros(COUNT, channels, *(side // stride for side in image.shape[2:]), requires_grad=True)
        seen.update(image=image[:, 2], found=found)
        return found

    torch.manual_seed(seed)
    task.loss(network, task.batch(slabs(), np.random.default_rng(0))).backward()
    return seen["image"].numpy(), -seen["found"].grad.numpy()


@pytest.mark.parametrize("seed", range(3))
def test_the_distance_map_is_taught_the_dark_pixels(seed):
    images, pushes = taught(DistanceTask(), 1 + len(Kind), 1, seed)
    lumens = pushes[:, 1 + Kind.CCA] > pushes[:, 1 + Kind.TISSUE].clip(0)
    dark = (images > 0) & (images < 0.35)
    assert lumens[dark].mean() > 0.95
    assert (images[lumens] < 0.7).mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_the_detector_is_taught_the_centre_side_and_facing_that_it_sees(seed):
    checked = 0
    for image, push in zip(*taught(DetectorTask(((128, 128),)), len(Detection), 2, seed), strict=True):
        cell = np.unravel_index(push[Detection.CENTRE].argmax(), push.shape[1:])
        around = image[tuple(slice(max(2 * at - 18, 0), 2 * at + 19) for at in cell)]
        if push[Detection.CENTRE][cell] > 0 and around.shape == (37, 37) and (around > 0).mean() > 0.8:
            behind, to_left = np.argwhere(around >= np.sort(around, None)[-12]).mean(axis=0) > 18
            assert around[18, 18] < 0.4
            assert (push[Detection.LEFT][cell] > 0, push[Detection.BACK_TO_FRONT][cell] < 0) == (to_left, behind)
            checked += 1
    assert checked > 8


class EdgeReader(Polar):
    """Puts the lumen where each ray first turns bright, and the outer boundary where it last is."""

    def __init__(self, share=1.0):
        super().__init__([4, 4])
        self.share = share

    def logits(self, image, pose):
        rays = to_polar(image, pose, samples=256)[:, PATCH_CONTEXT // 2]
        bright, radii_mm = rays > 0.42 * rays.amax(dim=-1, keepdim=True), sample_radii_mm(count=256)
        lumen, outer = radii_mm.where(bright, 99).amin(dim=-1), radii_mm.where(bright, 0).amax(dim=-1)
        outer = lumen + (outer - lumen).mean() + self.share * (outer - lumen - (outer - lumen).mean())
        return -0.5 * ((sample_radii_mm() - torch.stack([lumen, outer], dim=1)[..., None]) / 0.15) ** 2


def lopsided_walls():
    def radii_mm(angles):
        lumen = 3 + 0.8 * torch.cos(angles - 1) ** 3
        return lumen, lumen + torch.linspace(1, 4, COUNT).view(-1, *[1] * angles.dim())

    rows, columns = torch.meshgrid(*[(torch.arange(PATCH_PIXELS) - 47.5) * PATCH_PIXEL_MM] * 2, indexing="ij")
    (lumen, outer), radius = radii_mm(torch.atan2(rows, columns)), torch.hypot(rows, columns)
    image = torch.sigmoid(10 * (radius - lumen)) * torch.sigmoid(10 * (outer - radius))
    contours = torch.stack(torch.broadcast_tensors(*radii_mm(torch.arange(96) * torch.pi / 48)), dim=1)
    return {"image": image[:, None].expand(-1, PATCH_CONTEXT, -1, -1), "radii_mm": contours}


def loss_of(task, network, batch):
    torch.manual_seed(0)
    return float(task.loss(network, batch))


def test_contours_are_warped_with_their_image():
    batch = lopsided_walls()
    right = loss_of(PolarTask(), EdgeReader(), batch)
    assert right < 0.15  # The entropy of exact contours is 0.09, and this reader is about 0.05 mm off.
    assert loss_of(PolarTask(), EdgeReader(), batch | {"radii_mm": batch["radii_mm"].flip(-1)}) > 4 * right


def test_a_pull_towards_the_usual_wall_costs_its_square():
    batch = lopsided_walls()
    for share in (1.0, 0.6):
        without, weighted = (loss_of(PolarTask(weight), EdgeReader(share), batch) for weight in (0, 1))
        assert weighted - without == pytest.approx((1 - share) ** 2, abs=0.02)
