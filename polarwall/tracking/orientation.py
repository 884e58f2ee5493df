"""Refuses a neck whose anatomy contradicts its affine."""

from dataclasses import replace

from scipy.special import expit

from polarwall.core.errors import InputError
from polarwall.localisation.candidates import Candidates
from polarwall.localisation.detections import detect
from polarwall.networks.engine import Network
from polarwall.networks.shapes import Detection
from polarwall.tracking.naming import upside_down_votes
from polarwall.tracking.trees import Tree

BACK_TO_FRONT = 0.35  # The detector's mean probability, on each side.
CLEARLY_TIMES = 2.5  # For half a neck: that probability, over what it is once the scan is turned round.
UPSIDE_DOWN_VOTES = 2.0  # Slices, on both sides together.
REMEDY = "Convert the scan from its DICOM files again, or give those."


def check_facing(candidates: Candidates, detector: Network) -> None:
    """Half a neck says less than a whole one, so it must also look right once it is turned round."""
    detections, boxes = candidates.detections, candidates.detections.boxes
    if not len(boxes):
        return
    left = expit(detections.at(boxes)[:, Detection.LEFT]) > 0.5
    sides = [boxes[left], boxes[~left]]
    whole = min(map(len, sides)) > max(map(len, sides)) / 4
    vote = min(detections.vote(Detection.BACK_TO_FRONT, side) for side in (sides if whole else [boxes]))
    if vote > BACK_TO_FRONT and (whole or vote > CLEARLY_TIMES * _vote_when_turned(candidates, detector)):
        raise InputError(
            "This file's orientation is wrong: by its affine the neck faces backwards, as when LPS is saved as RAS. "
            f"Sides and names would be swapped. {REMEDY}"
        )


def _vote_when_turned(candidates: Candidates, detector: Network) -> float:
    stack = candidates.lumens.stack
    turned = detect(replace(stack, voxels=stack.voxels[:, ::-1, ::-1].copy()), detector)
    return turned.vote(Detection.BACK_TO_FRONT, turned.boxes) if len(turned.boxes) else 1.0


def check_upright(candidates: Candidates, trees: list[Tree]) -> None:
    votes = [upside_down_votes(candidates, tree) for tree in trees]
    if len(votes) == 2 and min(votes) > -0.5 and sum(votes) > UPSIDE_DOWN_VOTES:
        raise InputError(
            f"This file's orientation is wrong: by its affine the carotids fork towards the feet. {REMEDY}"
        )
