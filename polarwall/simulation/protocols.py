"""The kinds of scan, and the ranges of their settings."""

from dataclasses import dataclass, field, replace

import numpy as np

from polarwall.core.geometry import BACK, HEAD, LEFT, Array
from polarwall.simulation.random_source import RandomSource, rotation
from polarwall.simulation.scanner import Scanner

Range = tuple[float, float]


@dataclass(frozen=True)
class Protocol:
    shape: tuple[int, int, int]  # Towards the head, back and left.
    pixel_mm: Range
    resolution_mm: Range
    slice_mm: Range | None = None  # None in 3D scans, whose voxels are cubes.
    sequence: dict[str, object] = field(default_factory=dict)  # By DICOM keyword.
    clinical_noise: Range = (0.03, 0.18)  # Relative to the wall's signal.
    clinical_muscle: Range = (0.45, 0.95)


def sequence(name: str, kind: str, dimensions: str, tr_ms: float, te_ms: float, echoes: int) -> dict[str, object]:
    return {
        "SeriesDescription": name,
        "ScanningSequence": kind,
        "SequenceVariant": "SK",
        "ScanOptions": "",
        "MRAcquisitionType": dimensions,
        "RepetitionTime": tr_ms,
        "EchoTime": te_ms,
        "EchoTrainLength": echoes,
    }


_TSE = sequence("T1 TSE", "SE", "2D", 800, 10, 10)
_MERGE = sequence("3D-MERGE", "GR", "3D", 10, 4.8, 1)
_SPACE = sequence("T1 SPACE", "SE", "3D", 900, 15, 50)
PROTOCOLS = {
    "2d": Protocol((16, 512, 512), (0.27, 0.33), (0.5, 0.95), (2, 2), _TSE, (0.033, 0.09), (0.65, 0.98)),
    "merge": Protocol((720, 100, 720), (0.35, 0.35), (0.55, 0.95), None, _MERGE, (0.09, 0.27), (0.4, 0.8)),
    "space": Protocol((432, 432, 432), (0.6, 0.6), (0.6, 0.95), None, _SPACE, (0.045, 0.25), (0.33, 0.85)),
}
# Other sites' scans and routine necks, which only training sees.
OTHER_2D = Protocol((20, 320, 320), (0.25, 0.8), (0.45, 1.1), slice_mm=(1.5, 3.5))
OTHER_3D = Protocol((200, 256, 256), (0.3, 0.9), (0.5, 1.15))
ROUTINE = Protocol((20, 256, 256), (0.4, 1.0), (0.55, 1.3), slice_mm=(3, 8))


def draw_scanner(u: RandomSource, protocol: Protocol) -> tuple[Scanner, Array]:
    """A scanner, and the spacing of its voxels towards the head, back and left."""
    pixel = round(u(*protocol.pixel_mm), 3)
    resolution = max(pixel, u(*protocol.resolution_mm))
    thickness = round(u(*protocol.slice_mm), 1) if protocol.slice_mm else None
    scanner = Scanner(
        resolution_mm=(thickness or resolution * u(1, 1.15), resolution * u(0.92, 1.1), resolution),
        excites_slices=thickness is not None,
        apodisation=u(0, 1.2),
        noise=u(0.3, 0.5) if u.coin(0.03 if thickness else 0.07) else u.log(0.025, 0.3),
        gamma=float(np.exp(u(-0.25, 0.25))),
        ghost=u.sometimes(0.25, 0, 0.12),
        ghost_axis=u.count(1, 2),
        ghost_shift_mm=u.log(1, 25),
        motion_mm=u.aside().sometimes(0.12, 0.3, 1.2),
    )
    return scanner, np.array([thickness or pixel, pixel, pixel])


def draw_clinical_scanner(u: RandomSource, protocol: Protocol) -> tuple[Scanner, Array]:
    """As `draw_scanner`, with the noise and the artefacts of a scan that a reader would accept."""
    scanner, spacing = draw_scanner(u, protocol)
    noise, gamma = u.log(*protocol.clinical_noise), float(np.exp(u(-0.1, 0.1)))
    return replace(scanner, noise=noise, gamma=gamma, ghost=scanner.ghost / 2, motion_mm=scanner.motion_mm / 2), spacing


def draw_axes(u: RandomSource, tilt: float = 0.2) -> Array:
    """[3, 3]: a scan's axes, up to `tilt` radians away from the neck's head, back and left."""
    return np.stack([HEAD, BACK, LEFT]) @ rotation([u(-tilt, tilt), u(-tilt, tilt) / 2, u(-tilt, tilt)]).T
