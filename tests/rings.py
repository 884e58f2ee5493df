"""Sections and arteries made of exact ellipses, turned and moved away from the axes."""

import numpy as np
from scipy.spatial.transform import Rotation

from polarwall.core.artery import Artery, Name, Scores, Section, Side
from polarwall.measurement.calibration import Calibration
from polarwall.measurement.summary import summarise
from polarwall.settings import Settings

TURN = Rotation.from_euler("xyz", [25, -40, 70], degrees=True)
PLACE = np.array([31.0, -12, 58])


def ellipse(a, b=None, x=0.0, points=360):
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.stack([x + a * np.cos(angles), (b or a) * np.sin(angles), 0 * angles], axis=1)


def section(lumen, outer, direction=(0, 0, 1), height=0.0, length_mm=1.0, **more):
    def placed(points):
        return TURN.apply(points + np.array([0, 0, height])) + PLACE

    more["scores"] = Scores(**{name: more.pop(name) for name in vars(Scores()) if name in more})
    centre, normal = placed(lumen.mean(axis=0)), TURN.apply([0, 0, 1])
    return Section(height, length_mm, centre, normal, TURN.apply(direction), placed(lumen), placed(outer), **more)


def ring(lumen_mm, wall_mm=1.0, height=0.0, **more):
    return section(ellipse(lumen_mm, points=64), ellipse(lumen_mm + wall_mm, points=64), height=height, **more)


def forked(sections, side=Side.LEFT):
    """A common carotid below position 0, and an internal one above it."""
    parts = {Name.CCA: [s for s in sections if s.position_mm < 0], Name.ICA: [s for s in sections if s.position_mm > 0]}
    return [Artery(side, name, tuple(part), from_bifurcation=True) for name, part in parts.items() if part]


def summaries(arteries, measurable=True, calibration=None, **settings):
    calibration = calibration or Calibration()
    return [summarise(artery, arteries, measurable, calibration, Settings(**settings)) for artery in arteries]
