"""The lumens that may be a carotid's, with what both networks say of each. Weak ones are kept for tracking to judge."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, softmax

from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.localisation.areas import lumen_areas
from polarwall.localisation.detections import Detections, detect
from polarwall.localisation.lumens import Lumens, find_lumens
from polarwall.networks.engine import Networks
from polarwall.networks.shapes import CAROTID, Detection, Kind

WEAKEST_CANDIDATE = 0.02  # By either network.


@dataclass(frozen=True, eq=False)
class Candidates:
    lumens: Lumens
    detections: Detections

    @cached_property
    def detected(self) -> Array:
        """[lumen, channel]: the detector's answer at each. See `Detection`."""
        return self.detections.at(self.lumens.indices)

    @cached_property
    def mapped_names(self) -> Array:
        """[lumen, 3]: the distance map's probabilities of CCA, ICA and ECA. An occluded artery is an ICA."""
        common, internal, external, occluded = self.lumens.kinds[:, CAROTID].T + 1e-6
        names = np.stack([common, internal + occluded, external], axis=1)
        return names / names.sum(axis=1, keepdims=True)

    @cached_property
    def detected_names(self) -> Array:
        return softmax(self.detected[:, Detection.CCA : Detection.ECA + 1], axis=1)

    @cached_property
    def names(self) -> Array:
        """By both networks. The detector counts as far as it sees a carotid there."""
        seen = expit(self.detected[:, [Detection.CENTRE]])
        return (self.mapped_names + seen * self.detected_names) / (1 + seen)

    @cached_property
    def occluded(self) -> Array:
        """The probability that each is occluded, if it is a carotid's."""
        return self.lumens.kinds[:, Kind.OCCLUDED] / (self.lumens.carotid + 1e-9)

    @property
    def bright_blood(self) -> bool:
        return self.detections.vote(Detection.BRIGHT, self.detections.boxes) > 0.5


def find_candidates(stack: Scan, networks: Networks) -> Candidates:
    detections = detect(stack, networks.detector)
    lumens = find_lumens(stack, lumen_areas(detections.boxes, stack, detections.neck), networks.distance)
    centres = expit(detections.at(lumens.indices)[:, Detection.CENTRE])
    return Candidates(lumens.only(np.maximum(lumens.carotid, centres) > WEAKEST_CANDIDATE), detections)
