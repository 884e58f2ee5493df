"""`polarwall trace` on photographs."""

import csv

import numpy as np
import pytest
from necks import polarwall
from PIL import Image
from scipy.ndimage import gaussian_filter
from studies import SHARED, needs_shared
from vessels import retina

from polarwall import InputError, NoArteryError
from polarwall.vessel_tree import Vessels, writing
from polarwall.vessel_tree.results import TracedTrees
from polarwall.vessel_tree.scoring import dice
from polarwall.vessel_tree.subject import of_photograph, read_subject
from polarwall.vessel_tree.tracing import trace

FORKED = [((20, 150), (200, 140), 4.5), ((200, 140), (390, 50), 3.5), ((200, 140), (380, 250), 3)]
CROSSING = ((80, 20), (130, 280), 3)


def test_the_command_measures_a_fork_in_millimetres(tmp_path):
    photograph, truth = retina(FORKED)
    Image.fromarray(photograph).save(tmp_path / "eye 1.JPG", quality=95)
    done = polarwall("trace", tmp_path / "eye 1.JPG", "-o", tmp_path, "--start", "(22, 150)", "--pixel-mm", 0.01)
    assert done.returncode == 0, done.stderr
    assert dice(np.asarray(Image.open(tmp_path / "mask.png")) == 255, truth) > 0.85
    rows = list(csv.DictReader((tmp_path / "branches.csv").read_text().splitlines()))
    rows = sorted((row for row in rows if float(row["length_mm"]) > 0.1), key=lambda row: -float(row["radius_mm"]))
    assert [row["generation"] for row in rows] == ["0", "1", "1"]
    assert [float(row["length_mm"]) for row in rows] == pytest.approx([1.8, 2.1, 2.11], abs=0.1)
    assert [float(row["radius_mm"]) for row in rows] == pytest.approx([0.045, 0.035, 0.03], abs=0.008)
    assert [float(rows[0][f"end_{axis}_mm"]) for axis in "xy"] == pytest.approx([2, 1.4], abs=0.08)


def test_a_crossing_is_not_a_junction():
    subject = of_photograph(retina([*FORKED, CROSSING])[0])
    forest = trace(subject).forest
    assert [branch.tree for branch in forest.branches] == [1, 1, 1, 2]
    assert np.abs(forest.junctions - [200, 140]).max() < 8
    assert np.ptp(trace(subject, (85, 46)).forest.points, axis=0) == pytest.approx([50, 260], abs=8)


def _turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6  # Viewers turn it clockwise.
    image.rotate(90, expand=True).save(path, exif=exif, quality=95)


SAVED = {
    "turned.jpg": _turned,
    "alpha.png": lambda image, path: image.convert("RGBA").save(path),
    "print.tif": lambda image, path: image.convert("CMYK").save(path),
    "palette.gif": lambda image, path: image.save(path),
    "grey.bmp": lambda image, path: image.convert("L").save(path),
    "deep.png": lambda image, path: Image.fromarray(np.asarray(image)[..., 1].astype(np.uint16) * 16).save(path),
}


@pytest.mark.parametrize("name", SAVED)
def test_any_usual_format_gives_the_same_vessels(name, tmp_path):
    photograph, truth = retina(FORKED)
    SAVED[name](Image.fromarray(photograph), tmp_path / name)
    tracing = trace(read_subject(tmp_path / name))
    writing.save(TracedTrees(tracing), tmp_path / "out")
    assert dice(np.asarray(Image.open(tmp_path / "out" / "mask.png")) > 0, truth) > 0.85


@pytest.mark.parametrize(("factor", "surround"), [(0.55, 0), (2.5, 255)])
def test_the_field_of_view_sets_the_scale_and_its_rim_is_no_vessel(factor, surround):
    photograph, truth = retina([(np.add(a, 330), np.add(b, 330), radius) for a, b, radius in FORKED], (1040, 1200))
    rows, columns = np.indices(truth.shape)
    photograph[np.hypot(rows - 520, columns - 600) > 500] = surround
    image = Image.fromarray(photograph).resize((round(1200 * factor), round(1040 * factor)))
    tracing = trace(of_photograph(np.asarray(image)))
    assert dice(tracing.mask, np.asarray(Image.fromarray(truth).resize(image.size))) > 0.85
    assert np.abs(tracing.forest.junctions / factor - [530, 470]).max() < 8


def test_a_faint_photograph_gets_a_lower_threshold():
    sharp = retina(FORKED)[0]
    soft = gaussian_filter(sharp.astype(float), (3, 3, 0))
    faint = 0.2 * soft + 0.8 * soft.mean(axis=(0, 1)) + np.random.default_rng(0).normal(0, 3, soft.shape)
    assert trace(of_photograph(faint)).threshold < trace(of_photograph(sharp)).threshold - 0.03


def test_bright_vessels_are_traced_on_request():
    photograph, truth = retina(FORKED)
    assert dice(trace(of_photograph(190 - photograph[..., 1:2]), vessels=Vessels.BRIGHT).mask, truth) > 0.85


def test_what_is_no_photograph_of_vessels_is_refused(tmp_path):
    image = Image.fromarray(retina(FORKED)[0])
    image.save(tmp_path / "whole.png")
    image.save(tmp_path / "pages.tif", save_all=True, append_images=[image])
    image.resize((20, 9)).save(tmp_path / "tiny.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:9000])
    causes = {"pages.tif": "several images", "tiny.png": "20 × 9", "cut.png": "truncated", "none.png": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_subject(tmp_path / name)
    for blank in (np.zeros((40, 3000, 3), np.uint8), np.full((90, 70, 1), 200, np.uint8), retina([])[0]):
        with pytest.raises(NoArteryError):
            trace(of_photograph(blank))


@pytest.mark.parametrize(
    ("start", "status", "cause"), [("500,10", 3, "outside"), ("60,260", 4, "at the start"), ("1;x", 2, "no point")]
)
def test_a_bad_start_gets_its_message_and_writes_nothing(start, status, cause, tmp_path):
    Image.fromarray(retina(FORKED)[0]).save(tmp_path / "eye.png")
    done = polarwall("trace", tmp_path / "eye.png", "-o", tmp_path / "out", "--start", start)
    assert (done.returncode, cause in done.stderr, (tmp_path / "out").exists()) == (status, True, False)


def test_a_users_own_mask_is_never_replaced(tmp_path):
    (tmp_path / "mask.png").write_bytes(b"drawn")
    with pytest.raises(InputError, match=r"mask\.png .* Choose another folder"):
        writing.save(TracedTrees(trace(of_photograph(retina(FORKED)[0]))), tmp_path, overwrite=True)
    assert (tmp_path / "mask.png").read_bytes() == b"drawn"


@needs_shared
@pytest.mark.parametrize("name", ["chase_db1/{}/Image_12L", "hrf/{}/08_h"])
def test_real_photographs_agree_with_their_labels(name):
    mask = trace(read_subject(SHARED / "retina" / f"{name.format('images')}.jpg")).mask
    truth = np.asarray(Image.open(SHARED / "retina" / f"{name.format('observer1')}.png").convert("L")) > 127
    assert dice(mask, truth) > 0.78
