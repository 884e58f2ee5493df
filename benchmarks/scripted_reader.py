"""How many gestures mend a faulty 3D study: python benchmarks/scripted_reader.py [--count N] [--seed N]

A scripted reader who sees the truth corrects the common and internal carotids, with the edits that the page sends.
It repairs the longest missed stretch first, and then draws the stroke in the straightened view that helps most.
A click or a stroke is a gesture; going to a place, turning the view and setting the brush are not.
"""

import argparse
import json
import time
from dataclasses import replace
from itertools import count, groupby, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import polarwall
from polarwall.core.artery import Name
from polarwall.core.geometry import plane_axes
from polarwall.evaluation.labels.own import runs_of
from polarwall.evaluation.matching import cut, match
from polarwall.evaluation.metrics import radii_mm
from polarwall.measurement.dice import in_plane, lumen_and_wall_dice
from polarwall.networks.engine import load_networks
from polarwall.review.dragging import Drag, Stroke
from polarwall.review.outlining import AddArtery, RepairTrack
from polarwall.review.pages import StudyPage
from polarwall.review.session import Session
from polarwall.review.spreading import SMALLEST_RADIUS_MM, THINNEST_MM
from polarwall.simulation.protocols import PROTOCOLS
from polarwall.simulation.study import simulate

TEST_SEED = 2027
SHAPES = {"merge": (172, 100, 340), "space": (100, 180, 210)}  # 60 mm of neck, about the bifurcations.
FAULTY_DICE, GOAL_DICE = 0.9, 0.93
MOST_GESTURES = 40
RAYS = 32
ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
BRUSHES = (0.25, 0.4, 0.7, 1.0)  # Radians, within the range of the page's slider.
SCREEN_PIXEL_MM = 0.07  # Across the straightened view, on a laptop. The hand is true to this.
SHORTEST_REPAIR = 3  # Sections.
SECTIONS_PER_CLICK = 8


def main_runs(arteries):
    return [run for run in runs_of(arteries) if not run.external]


def brush_weights(angles, angle, brush):
    return np.exp(-0.5 * (np.angle(np.exp(1j * (angles - angle))) / brush) ** 2)


def best_stretch(gains):
    """The consecutive sections whose gains sum highest: that sum, and their slice."""
    sums = np.append(0, gains.cumsum())
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    start = int(sums[: stop + 1].argmin())
    return sums[stop] - sums[start], slice(start, stop)


def errors_mm(section, truth):
    """[boundary, ray]: how far outside each contour the true one lies. NaN if the section is not on the true artery."""
    nearest = np.linalg.norm([each.centre_mm - section.centre_mm for each in truth], axis=1).argmin()
    is_level = abs((truth[nearest].centre_mm - section.centre_mm) @ section.normal) < section.length_mm
    if is_level and (true := cut(truth, nearest, section)):
        true_mm, own_mm = ([radii_mm(each, RAYS) for each in in_plane(one, section)] for one in (true, section))
        if np.all(true_mm):
            return np.subtract(true_mm, own_mm)
    return np.full((2, RAYS), np.nan)


def pulled(key, section, boundary, angle, brush, by_mm):
    """As the page pulls one contour, which pushes the other."""
    points = [
        (each - section.centre_mm) @ plane_axes(section.normal).T for each in (section.lumen_mm, section.outer_mm)
    ]
    angles = [np.arctan2(each[:, 1], each[:, 0]) for each in points]
    old_mm = [np.linalg.norm(each, axis=1) for each in points]
    own_mm = old_mm[boundary] + by_mm * brush_weights(angles[boundary], angle, brush)
    own_mm = own_mm.clip(SMALLEST_RADIUS_MM + boundary * THINNEST_MM)
    beside_mm = np.interp(angles[1 - boundary], angles[boundary], own_mm, period=2 * np.pi)
    if boundary:
        new_mm = np.minimum(old_mm[0], beside_mm - THINNEST_MM), own_mm
    else:
        new_mm = own_mm, np.maximum(old_mm[1], beside_mm + THINNEST_MM)
    return Drag(key, *(each * (new / old - 1)[:, None] for each, new, old in zip(points, new_mm, old_mm, strict=True)))


class Reader:
    def __init__(self, session, truth):
        self.page, self.truth = StudyPage(session), main_runs(truth)
        self.gestures, self.stroke_times_s = 0, []
        self.tried = set()  # The true sections that a repair was aimed at, and the strokes that were refused.
        self.look()

    def look(self):
        self.arteries = self.page.session.analysis.arteries
        self.pairs = [list(match(run, main_runs(self.arteries))) for run in self.truth]
        pairs = [pair for run in self.pairs for pair in run]
        self.dice = np.mean([lumen_and_wall_dice(pair.found, pair.label)[1] if pair.found else 0 for pair in pairs])

    def send(self, edit, gestures=1):
        """A refused gesture counts too."""
        self.gestures += gestures
        began = time.process_time()
        try:
            json.dumps(self.page.after(lambda session: session.edit(session.journal.last.revision, edit)))
        except polarwall.InputError:
            return False
        if isinstance(edit, Stroke):
            self.stroke_times_s.append(time.process_time() - began)
        self.look()
        return True

    def missed_stretches(self):
        for run, pairs in zip(self.truth, self.pairs, strict=True):
            for is_missed, indices in groupby(range(len(pairs)), key=lambda index: pairs[index].found is None):
                if is_missed:
                    yield run, list(indices)

    def repair(self):
        """With one click, or else by clicking along the stretch. False if there is nothing left to try."""
        for run, indices in sorted(self.missed_stretches(), key=lambda stretch: -len(stretch[1])):
            middle = indices[len(indices) // 2]
            centres_mm = np.array([run.sections[index].centre_mm for index in indices])
            clicks = np.linspace(0, len(indices) - 1, len(indices) // SECTIONS_PER_CLICK + 2).round().astype(int)
            edits = (
                (RepairTrack(run.side, run.names[middle], run.sections[middle].centre_mm, discard=True), 1),
                (AddArtery(run.side, run.names[middle], centres_mm[clicks], discard=True), len(clicks)),
            )
            for edit, gestures in edits if len(indices) >= SHORTEST_REPAIR else ():
                if (type(edit), run.sections[middle]) not in self.tried:
                    self.tried |= {(type(edit), run.sections[index]) for index in indices}
                    self.send(edit, gestures)
                    return True
        return False

    def strokes(self):
        """Each that could be drawn: by how much it would lessen the radial error, its name, and how to draw it."""
        for run in self.truth:
            own = [
                (at, each) for at, each in enumerate(self.arteries) if each.side == run.side and each.name != Name.ECA
            ]
            keys = [(at, index) for at, artery in own for index in range(len(artery.sections))]
            sections = [section for _, artery in own for section in artery.sections]
            errors = np.reshape([errors_mm(section, run.sections) for section in sections], (-1, 2, RAYS))
            for boundary, ray, brush in product((0, 1), range(RAYS), BRUSHES):
                before = errors[:, boundary]
                pulls_mm = (before[:, ray] / SCREEN_PIXEL_MM).round() * SCREEN_PIXEL_MM
                after = before - np.outer(pulls_mm, brush_weights(ANGLES, ANGLES[ray], brush))
                gain, stretch = best_stretch(np.nan_to_num((np.abs(before) - np.abs(after)).sum(axis=1), nan=-1e3))
                pulls = zip(keys[stretch], sections[stretch], pulls_mm[stretch], strict=True)
                yield gain, (run.side, boundary, ray), (boundary, ANGLES[ray], brush), pulls

    def draw(self):
        allowed = (stroke for stroke in self.strokes() if stroke[1] not in self.tried)
        _, name, how, pulls = max(allowed, key=lambda stroke: stroke[0])
        drags = tuple(pulled(key, section, *how, by_mm) for key, section, by_mm in pulls)
        if not self.send(Stroke(drags, spread=True)):
            self.tried.add(name)


def faulty_readers(seed, networks):
    """Each at an automatic result that is faulty, on necks of the wide quality. The protocols take turns."""
    cropped = {name: replace(PROTOCOLS[name], shape=shape) for name, shape in SHAPES.items()}
    for case in count():
        for protocol in SHAPES:
            with patch.dict(PROTOCOLS, cropped):
                study = simulate(protocol, seed, case, quality="wide")
            try:
                analysis = polarwall.analyze(study.scan, bundle=networks)
            except polarwall.NoArteryError:
                analysis = polarwall.Analysis(study.scan, (), polarwall.Settings(), networks.weights)
            with TemporaryDirectory() as folder:
                analysis.save(folder)
                reader = Reader(Session(Path(folder), study.scan, networks, "Script"), study.truth)
                if reader.dice < FAULTY_DICE:
                    yield study.name, reader
                else:
                    print(f"{study.name} is not faulty: {reader.dice:.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=TEST_SEED)
    parser.add_argument("--count", type=int, default=10)
    options, rows, times_s = parser.parse_args(), [], []
    for name, reader in islice(faulty_readers(options.seed, load_networks()), options.count):
        automatic = reader.dice
        while reader.dice < GOAL_DICE and reader.gestures < MOST_GESTURES:
            if not reader.repair():
                reader.draw()
        print(f"{name}: wall Dice {automatic:.3f} to {reader.dice:.3f} in {reader.gestures} gestures", flush=True)
        rows.append((automatic, reader.dice, reader.gestures))
        times_s += reader.stroke_times_s
    automatic, corrected, gestures = np.transpose(rows)
    print(f"Mean wall Dice {automatic.mean():.3f} to {corrected.mean():.3f}")
    print(f"{sum(corrected >= GOAL_DICE)} of {len(rows)} reached {GOAL_DICE}")
    print(f"Gestures: median {np.median(gestures):g}, at most {gestures.max():g}")
    print(
        f"Processor time to save a stroke: median {1000 * np.median(times_s):.0f} ms, at most {1000 * max(times_s):.0f}"
    )


if __name__ == "__main__":
    main()
