"""Traces real fundus photographs, and scores them inside the field of view against the first observer.

python benchmarks/tracing_fundus.py ../shared/data/retina [--bundle DIR] [--sets chase_db1] [--degraded] [--baselines]
"""

import argparse
import time
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from scipy import ndimage
from skimage.filters import frangi
from skimage.morphology import skeletonize

from polarwall.vessel_tree.learning.labelled import labelled_files
from polarwall.vessel_tree.model import load_model
from polarwall.vessel_tree.photographs import contrast_of, read_photograph
from polarwall.vessel_tree.scoring import dice, matches
from polarwall.vessel_tree.subject import of_photograph, read_subject
from polarwall.vessel_tree.tracing import trace

TRAINING = {"chase_db1": "^Image_(0|10)", "hrf": "^0[1-5]_"}
TEST = {"chase_db1": "^Image_1[1-4]", "hrf": "^(0[6-9]|1)"}
SIGMAS = {"chase_db1": (3, 5, 7), "hrf": (1.5, 3, 5)}  # For the Frangi filter, to suit each set's vessels.
JUNCTION_PIXELS = 10
LEVELS = 2**16


def mask_in(path):
    return np.asarray(Image.open(path).convert("L")) > 127


def degraded(path, view):
    """Like a faded slide under a video camera. It shares no code with training, and nothing was tuned on it."""
    original = Image.open(path).convert("RGB")
    size = (700, round(700 * original.height / original.width))
    image = ImageEnhance.Color(original.resize(size, Image.Resampling.BOX)).enhance(0.8)
    image = Image.blend(image, Image.new("RGB", size, (235, 135, 60)), 0.35)
    opening = Image.fromarray(view).convert("L").resize(size, Image.Resampling.BOX).filter(ImageFilter.MinFilter(3))
    image = Image.composite(image, Image.new("RGB", size, (22, 44, 30)), opening).filter(ImageFilter.BoxBlur(1))
    photons = np.random.default_rng(2027).poisson(np.asarray(image) * 60.0) / 60
    file = BytesIO()
    Image.fromarray(photons.round().clip(0, 255).astype(np.uint8)).save(file, "webp", quality=95)
    return np.asarray(Image.open(file).resize(original.size, Image.Resampling.LANCZOS))


def auc(scores, truth):
    levels = (scores.clip(0, 1) * (LEVELS - 1)).astype(int)
    false, true = (np.bincount(levels[each], minlength=LEVELS) / each.sum() for each in (~truth, truth))
    return true @ (np.cumsum(false) - false / 2)


def merged(points):
    """Points within a few pixels of each other are one junction."""
    marks = np.zeros(points.max(axis=0).astype(int) + 2, bool)
    marks[*points.round().astype(int).T] = True
    parts, count = ndimage.label(ndimage.maximum_filter(marks, 7))
    return np.array(ndimage.center_of_mass(marks, parts, range(1, count + 1)))


def forks_of(skeleton):
    return np.argwhere(skeleton & (ndimage.convolve(skeleton.astype(int), np.ones((3, 3), int)) > 3))


def scores(mask, truth, view, junctions=None):
    """The labels do not tell crossings from branchings, so both count as junctions."""
    mask, truth = mask & view, truth & view
    line, true_line = skeletonize(mask), skeletonize(truth)
    found, true = merged(forks_of(line) if junctions is None else junctions), merged(forks_of(true_line))
    hits, precision, recall = matches(found, true, JUNCTION_PIXELS), truth[line].mean(), mask[true_line].mean()
    return {
        "Dice": dice(mask, truth),
        "precision": truth[mask].mean(),
        "recall": mask[truth].mean(),
        "centreline Dice": 2 * precision * recall / (precision + recall),
        "junction precision": hits / len(found),
        "junction recall": hits / len(true),
    }


def traced(image, truth, view, model, degrade):
    copy = degraded(image, view) if degrade else None
    wall, cpu = time.perf_counter(), time.process_time()
    tracing = trace(of_photograph(copy) if degrade else read_subject(image), model=model)
    mask = tracing.mask
    times = {"s": time.perf_counter() - wall, "CPU s": time.process_time() - cpu}
    junctions = tracing.subject.to_original(np.vstack([tracing.in_pixels.junctions, tracing.crossings]))
    return scores(mask, truth, view, junctions) | {
        "Dice everywhere": dice((tracing.probability >= tracing.threshold) & view, truth & view),
        "AUC tracked": auc(tracing.tracked_probability[view], truth[view]),
        "AUC everywhere": auc(tracing.probability[view], truth[view]),
        "threshold": tracing.threshold,
        **times,
    }


def vesselness(image):
    response = frangi(contrast_of(read_photograph(image))[1], SIGMAS[image.parents[1].name], gamma=0.3)
    return np.asarray(Image.fromarray(response).resize(Image.open(image).size))


def cases(folder, pattern):
    return [(image, mask_in(label), mask_in(view)) for image, label, view in labelled_files(folder, pattern)]


def baselines(folder, test):
    training = [(vesselness(i)[view], truth[view]) for i, truth, view in cases(folder, TRAINING[folder.name])[::3]]
    threshold = max(np.geomspace(0.01, 0.9, 30), key=lambda t: sum(dice(each > t, true) for each, true in training))
    rows = ((vesselness(image), truth, view) for image, truth, view in test)
    show("Frangi", [scores(r > threshold, truth, view) | {"AUC": auc(r[view], truth[view])} for r, truth, view in rows])
    if (second := folder / "observer2").is_dir():
        show("second observer", [scores(mask_in(second / f"{image.stem}.png"), *rest) for image, *rest in test])


def show(title, rows):
    print(f"  {title}:", ", ".join(f"{name} {np.mean([row[name] for row in rows]):.4f}" for name in rows[0]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--sets", nargs="+", default=list(TEST))
    parser.add_argument("--training", action="store_true", help="Score the training images, for tuning.")
    parser.add_argument("--degraded", action="store_true", help="Score soft, pale copies on a green surround.")
    parser.add_argument("--baselines", action="store_true", help="Score a Frangi filter and the second observer.")
    options = parser.parse_args()
    model = load_model(2, options.bundle)
    for name in options.sets:
        chosen = cases(options.data / name, (TRAINING if options.training else TEST)[name])
        print(f"{name}, {len(chosen)} images")
        if options.baselines:
            baselines(options.data / name, chosen)
        else:
            trace(read_subject(chosen[0][0]), model=model)  # To warm up.
            show("traced", [traced(*case, model, options.degraded) for case in chosen])
