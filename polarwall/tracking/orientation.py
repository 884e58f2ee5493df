"""Refuses a whole neck whose anatomy contradicts its affine. Half a neck says too little, and is believed."""

from scipy.special import expit

from polarwall.core.errors import InputError
from polarwall.localisation.candidates import Candidates
from polarwall.localisation.detections import Detections
from polarwall.networks.shapes import Detection
from polarwall.tracking.naming import upside_down_votes
from polarwall.tracking.trees import Tree

BACK_TO_FRONT = 0.35  # The detector's mean probability, on each side.
UPSIDE_DOWN_VOTES = 2.0  # Slices, on both sides together.
REMEDY = "Convert the scan from its DICOM files again, or give those."


def check_facing(detections: Detections) -> None:
    boxes = detections.boxes
    left = expit(detections.at(boxes)[:, Detection.LEFT]) > 0.5
    sides = [boxes[left], boxes[~left]]
    whole = min(map(len, sides)) > max(map(len, sides)) / 4
    if whole and all(detections.vote(Detection.BACK_TO_FRONT, side) > BACK_TO_FRONT for side in sides):
        raise InputError(
            "This file's orientation is wrong: by its affine the neck faces backwards, as when LPS is saved as RAS. "
            f"Sides and names would be swapped. {REMEDY}"
        )


def check_upright(candidates: Candidates, trees: list[Tree]) -> None:
    votes = [upside_down_votes(candidates, tree) for tree in trees]
    if len(votes) == 2 and min(votes) > -0.5 and sum(votes) > UPSIDE_DOWN_VOTES:
        raise InputError(
            f"This file's orientation is wrong: by its affine the carotids fork towards the feet. {REMEDY}"
        )
