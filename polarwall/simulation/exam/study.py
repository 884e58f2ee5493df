"""Scans one neck in every contrast."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from polarwall.core.artery import Side
from polarwall.core.components import Component
from polarwall.core.contrasts import Contrast, Series, SeriesFacts
from polarwall.core.geometry import Array, Grid
from polarwall.core.scan import Scan
from polarwall.simulation.clinical.neck import draw_clinical_neck
from polarwall.simulation.exam.deposits import Lesions, draw_lesions
from polarwall.simulation.exam.posing import MovedNeck, draw_movement, draw_surface_coil
from polarwall.simulation.exam.signals import Signals, composed, draw_signals
from polarwall.simulation.neck import Coil, Neck
from polarwall.simulation.protocols import PROTOCOLS, Protocol, draw_clinical_scanner, sequence
from polarwall.simulation.random_source import STUDY_STREAM, RandomSource
from polarwall.simulation.study import WALL_COUNTS, Study, name_of, scan_neck

EXAM_SUFFIX = "-exam"
SNAP_CHANCE = 0.3  # In place of MP-RAGE.
TIGHT_CHANCE = 0.1
SIGNED_OFFSET = 30.0  # Far above the darkest blood, even under a coil.


def _slices(name: str, tr_ms: float, te_ms: float, noise: tuple[float, float], **tags: object) -> Protocol:
    header = sequence(name, "SE", "2D", tr_ms, te_ms, 12) | tags
    return Protocol((16, 224, 432), (0.29, 0.33), (0.55, 0.9), (2, 2), header, noise)


def _slab(name: str, planes: int, kind: object, tr_ms: float, **tags: object) -> Protocol:
    header = sequence(name, "GR", "3D", tr_ms, 4, 1) | {"ScanningSequence": kind} | tags
    return Protocol((planes, 144, 288), (0.45, 0.5), (0.65, 0.95), (1, 1), header, (0.05, 0.14))


OTHER_SERIES = {
    Contrast.TOF: _slab("3D TOF", 64, "GR", 20, FlipAngle=20),
    Contrast.T2: _slices("T2 TSE", 4000, 50, (0.045, 0.12)),
    Contrast.PD: _slices("PD TSE", 4000, 9, (0.03, 0.08)),
    Contrast.MPRAGE: _slab("MP-RAGE", 44, ["GR", "IR"], 9, FlipAngle=15, InversionTime=300),
    Contrast.SNAP: _slab(
        "SNAP", 44, ["GR", "IR"], 10, FlipAngle=11, InversionTime=500, ImageType=["ORIGINAL", "PRIMARY", "R"]
    ),
    Contrast.POST: _slices("T1 TSE post", 800, 10, (0.03, 0.08), ContrastBolusAgent="Gadolinium"),
}
TOF_ABOVE_MM = 14.0  # Its slab reaches further towards the head than the others.


@dataclass(frozen=True, eq=False)
class Exam:
    """`study.scan` is the T1, and holds the other series."""

    study: Study
    lesions: dict[Side, Lesions]
    movements: dict[tuple[Side, Contrast], Array]  # 4 × 4, from LPS mm in the T1 to the same tissue in another series.
    muscle: dict[Contrast, float]  # Its stored value where the coil's gain is 1.
    coil: Coil

    def masks(self, side: Side, points_mm: Array) -> dict[Component, Array]:
        """Whether each of `points_mm` [..., 3] of the T1 lies in each component."""
        return self.lesions[side].masks(points_mm - self.study.shift_mm)


def simulate_exam(
    protocol: str, seed: int, case: int = 0, *, others: Collection[Contrast] = OTHER_SERIES, tight: float = TIGHT_CHANCE
) -> Exam:
    """`protocol` is that of the T1. Every neck is diseased, and none is a neck of `study.simulate`.

    `tight` is each side's chance of a stenosis of 50 to 95%.
    """
    stream = (STUDY_STREAM, seed, case, *f"{protocol} exam".encode())
    u = RandomSource(*stream, 0)
    signals = {Contrast.T1: draw_signals(u, Contrast.T1)}
    shapes = _neck(stream, signals[Contrast.T1], tight)
    lesions = {carotid.side: draw_lesions(u, carotid) for carotid in shapes.carotids}
    coil = draw_surface_coil(u, shapes)

    def neck_in(contrast: Contrast) -> Neck:
        neck, same = _neck(stream, signals[contrast], tight), RandomSource(*stream, 2)
        pairs = zip(neck.walls, lesions.values(), strict=True)
        walls = tuple(composed(same, wall, own, signals[contrast]) for wall, own in pairs)
        return replace(neck, carotids=tuple(each.carotid for each in lesions.values()), walls=walls, coil=coil)

    scanner, spacing = draw_clinical_scanner(u, PROTOCOLS[protocol])
    study = scan_neck(neck_in(Contrast.T1), protocol, replace(scanner, gamma=1.0), spacing, u)
    to_scanner = np.eye(4)
    to_scanner[:3, 3] = study.shift_mm
    axes, middle_mm = study.scan.grid.axes, _between_the_forks(shapes)
    if scanner.excites_slices:  # The slices are copied from the T1's.
        middle_mm += axes[0] * ((study.scan.grid.middle_mm - study.shift_mm - middle_mm) @ axes[0])

    skipped = Contrast.MPRAGE if u.coin(SNAP_CHANCE) else Contrast.SNAP
    series = []
    movements: dict[tuple[Side, Contrast], Array] = {}
    for number, contrast in enumerate((each for each in others if each != skipped), 2):
        signals[contrast] = draw_signals(u, contrast, signals[Contrast.T1])
        moved = {side: draw_movement(u, own.carotid) for side, own in lesions.items()}
        own_middle_mm = middle_mm + axes[0] * TOF_ABOVE_MM * (contrast == Contrast.TOF)
        scan = acquired(u, neck_in(contrast), OTHER_SERIES[contrast], moved, own_middle_mm, axes)
        voxels = (scan.voxels * WALL_COUNTS).round().clip(-(2**15), 2**15 - 1).astype(np.int16)
        facts = SeriesFacts(str(number), None, str(OTHER_SERIES[contrast].sequence["SeriesDescription"]), contrast)
        series.append(Series(facts, Scan(voxels, to_scanner @ scan.affine)))
        movements |= {(side, contrast): to_scanner @ each @ np.linalg.inv(to_scanner) for side, each in moved.items()}
    study = replace(
        study, name=name_of(protocol, seed, case) + EXAM_SUFFIX, scan=replace(study.scan, others=tuple(series))
    )
    muscle = {contrast: WALL_COUNTS * each.tissues.muscle for contrast, each in signals.items()}
    return Exam(study, lesions, movements, muscle, coil)


def _neck(stream: tuple[int, ...], signals: Signals, tight: float) -> Neck:
    """The same anatomy, whatever the signals."""
    return draw_clinical_neck(RandomSource(*stream, 1), signals.tissues, diseased=1.0, one_sided=0.0, tight=tight)


def _between_the_forks(neck: Neck) -> Array:
    return np.mean([carotid.main.centre_at(np.array(carotid.divider_mm)) for carotid in neck.carotids], axis=0)


def acquired(
    u: RandomSource,
    neck: Neck,
    protocol: Protocol,
    movements: dict[Side, Array],
    middle_mm: Array,
    axes: Array,
    size_mm: Array | None = None,
) -> Scan:
    """In units of the wall's signal. It has the protocol's shape, unless `size_mm` is given."""
    offset = SIGNED_OFFSET * (protocol is OTHER_SERIES[Contrast.SNAP])
    scanner, spacing = draw_clinical_scanner(u, protocol)
    scanner = replace(scanner, gamma=1.0, ghost=0.0 if offset else scanner.ghost, oversampling=1.3)
    if protocol.sequence["MRAcquisitionType"] == "3D":
        scanner = replace(scanner, excites_slices=False, resolution_mm=(u(1.0, 1.4), *scanner.resolution_mm[1:]))
    grid = Grid.around(middle_mm, axes, spacing, protocol.shape if size_mm is None else size_mm // spacing)
    image = scanner.acquire(MovedNeck(**vars(neck), movements=movements, offset=offset), grid, u)
    return Scan(image - offset, grid.affine)
