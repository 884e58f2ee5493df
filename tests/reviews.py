"""A review as its page drives it, without a browser."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
from studies import analysis_of, tube

from polarwall.cautions import warnings_of
from polarwall.core.artery import Name, Reason, Side
from polarwall.core.centreline import Centreline
from polarwall.networks.engine import load_networks
from polarwall.review.outliner import Outliner
from polarwall.review.routes import study_app
from polarwall.review.session import Session
from polarwall.settings import Plane, Settings

LUMENS = {"trunk": (17, 21), "internal": (17, 30), "external": (17, 12), "vein": (31, 30), "left": (56, 26)}  # Pixels.
TOKEN = "the-token"


class Tab:
    """Knows the revision that it last saw."""

    def __init__(self, app, address="/"):
        self.app, self.client, self.address = app, app.test_client(), address
        page = self.client.get(f"{address}?token={TOKEN}").text
        self.state = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1])

    @staticmethod
    def of(folder, scan, reader="A Reader"):
        return Tab(study_app(Session(folder, scan, load_networks(), reader), TOKEN, on_finish=lambda: None))

    def post(self, route, status=200, **body):
        reply = self.client.post(f"{self.address}{route}?token={TOKEN}&revision={self.state['revision']}", json=body)
        assert reply.status_code == status, reply.text
        self.state = reply.json if status == 200 else self.state
        return reply.json.get("error")

    def drag(self, key, lumen_mm=0.0, outer_mm=0.0, status=200):
        """Widen each contour all round."""
        section = next(each for each in self.sections() if each["key"] == list(key))
        points = [np.reshape(section[name], (-1, 2)) for name in ("lumen", "outer")]
        lumen, outer = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in points)
        moves = {"lumen_moves_mm": (lumen * lumen_mm).tolist(), "outer_moves_mm": (outer * outer_mm).tolist()}
        return self.post("edit/drag", status, section=key, **moves)

    def sections(self):
        return [section for track in self.state["study"]["tracks"] for section in track["sections"]]


def rows_in(folder):
    return list(csv.DictReader((folder / "sections.csv").read_text().splitlines()))


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


def centres(scan, lumen, slices):
    """Of one of LUMENS, in a `neck_scan`. Below the middle slice, both branches are the trunk."""
    half = scan.voxels.shape[2] // 2
    own = ["trunk" if index < half and lumen in ("internal", "external") else lumen for index in slices]
    return scan.grid.to_mm([(*LUMENS[name], index) for name, index in zip(own, slices, strict=True)])


def forked(scan):
    """A right CCA that divides half way up, with one marked ICA section, and a left carotid that is all in doubt."""
    count, normal, slice_mm = scan.voxels.shape[2], scan.grid.axes[2], scan.grid.spacing_mm[2]

    def branch(name, lumen, slices, lean=0.0, **options):
        direction = normal + lean * scan.grid.axes[1]
        artery = tube(Side.RIGHT, name, centres(scan, lumen, slices), direction, normal, slice_mm, **options)
        start_mm = (slices[0] - count // 2 + 0.5) * slice_mm
        sections = tuple(replace(each, position_mm=each.position_mm + start_mm) for each in artery.sections)
        return replace(artery, sections=sections, from_bifurcation=True)

    upper = range(count // 2, count)
    left = tube(Side.LEFT, Name.CAROTID, centres(scan, "left", range(count)), normal, length_mm=slice_mm)
    arteries = (
        branch(Name.CCA, "trunk", range(count // 2)),
        branch(Name.ICA, "internal", upper, lean=0.2, marked=[1]),
        branch(Name.ECA, "external", upper),
        replace(left, sections=tuple(replace(each, reasons=(Reason.DOUBTFUL,)) for each in left.sections)),
    )
    warnings = tuple(warnings_of(scan, arteries, searched=True))
    return replace(analysis_of(scan), arteries=arteries, warnings=warnings, settings=Settings(plane=Plane.ACQUIRED))


class RoundOutliner(Outliner):
    """Stands in for the networks in a `forked` study: every lumen is round, and lies where it is asked for."""

    @property
    def scan(self):
        return self.analysis.scan.upright()

    def at_points(self, line):
        grid = self.analysis.scan.grid
        apart_mm = 1.0 if self.scan.slice_axis is None else grid.spacing_mm[2]
        return tube(
            line.side, line.names[0], line.points_mm + 0.01 * grid.axes[0], grid.axes[2], None, apart_mm
        ).sections

    def follow(self, start_mm, side, name):
        scan = self.analysis.scan
        lumen = min(LUMENS, key=lambda each: np.linalg.norm(scan.grid.to_index(start_mm)[:2] - LUMENS[each]))
        points = centres(scan, lumen, range(scan.voxels.shape[2]))
        return Centreline(side, points, (name,) * len(points), np.ones(len(points)))


def round_session(folder, scan, reader="A Reader"):
    session = Session(folder, scan, None, reader)
    session.outliner = RoundOutliner(session.before, None)
    return session
