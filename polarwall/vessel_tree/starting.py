"""Where tracking starts, and whether a volume's vessels are bright or dark."""

from collections.abc import Callable

import numpy as np

from polarwall.core.errors import NoArteryError
from polarwall.core.geometry import Array
from polarwall.vessel_tree.field import Field
from polarwall.vessel_tree.maps import Map

SLACK_PIXELS = 3.0  # How far beside its vessel a start may lie.
SCOUTS = 128


def from_start(fields: list[Field], start: Array, refusal: Callable[[], NoArteryError]) -> tuple[Field, Array]:
    """The field that shows the clearest vessel at `start`, and the point on its ridge."""
    found = []
    for field in fields:
        field.cover(start[None], np.zeros((1, len(start))))
        crests = field.new_crests()
        apart = np.linalg.norm(crests - start, axis=1) / (field.nearest(Map.RADIUS, crests) + SLACK_PIXELS)
        worth = field.nearest(Map.RIDGE, crests) * (2 - apart) * (apart < 1)
        if worth.any():
            found.append((worth.max(), field, crests[worth.argmax()]))
    if not found:
        raise refusal()
    return max(found, key=lambda each: each[0])[1:]


def clearest(fields: list[Field]) -> Field:
    """The field with the most ridge in the patches whose voxels vary most."""
    if len(fields) == 1:
        return fields[0]
    side = fields[0].tiles.side
    corners = np.array([*np.ndindex(*((np.array(fields[0].shape) - 1) // side + 1))]) * side
    patches = sorted((fields[0].patch_at(corner)[0] for corner in corners), key=np.std)[-SCOUTS:]
    return max(fields, key=lambda field: (field.network(np.stack(patches))[:, Map.RIDGE] ** 4).sum())
