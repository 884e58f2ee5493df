"""What the timings run through the Python API, each in a process of its own: calls.py FUNCTION ARGUMENTS"""

import json
import shutil
import sys
import time
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
from PIL import Image

import polarwall
from polarwall.networks.engine import load_networks


def warm(work, repeats=1):
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def prepare(protocol, seed, case, folder):
    """Two visits of a study with their results. Gives a point in a common carotid."""
    from polarwall.simulation.files import write_study
    from polarwall.simulation.study import simulate

    for visit, name in enumerate(("data", "later")):
        write_study(simulate(protocol, int(seed), int(case), visit), study := Path(folder, name, "study"))
        (analysis := polarwall.analyze(polarwall.read(study / "dicom"))).save(Path(folder, f"{name}-results"))
        if not visit:
            common = analysis.arteries[0].sections
    return ",".join(map(str, common[len(common) // 2].centre_mm))


def floor_labels(results, path):
    """A result's labels, numbered without gaps."""
    labels = np.asarray(nibabel.load(Path(results, "labels.nii.gz")).dataobj).T
    values = labels[labels > 0]
    labels[labels > 0] = 1 + np.searchsorted(np.unique(values), values)
    np.save(path, labels)


def to_measurements(source):
    """It calls only what version 0.1.0 has too."""
    scan, networks, analyze = polarwall.read(source), load_networks(), polarwall.analyze
    start = time.perf_counter()
    analysis = analyze(scan, bundle=networks)
    for artery in analysis.arteries:
        analysis.summary(artery)
    return {"seconds": time.perf_counter() - start, "sections": sum(len(each.sections) for each in analysis.arteries)}


def prepare_trees(side, seed, folder):
    """A volume of vessels, and its shadow as a photograph with four times the side. Gives a point on the trunk."""
    from polarwall.vessel_tree import simulation

    side, generator = int(side), np.random.default_rng(int(seed))
    tree = simulation.grow_tree(side, 4, 6 * side, generator)
    depth = simulation.depth_in(tree, (side,) * 3)
    nibabel.Nifti1Image(simulation.scan_of(depth, generator), np.diag([-1.0, -1, 1, 1])).to_filename(
        f"{folder}/tree.nii"
    )
    shadow = 1 - 0.3 * np.tile(simulation.share_of(depth).max(axis=0), (4, 4))[..., None]
    colours = shadow * [190, 110, 60] + generator.normal(0, 2, shadow.shape)
    Image.fromarray(colours.astype(np.uint8)).save(f"{folder}/tree.png")
    return ",".join(map(str, tree.points[24]))


def measuring(source, device):
    """From a loaded scan to its measurements; and the passes that re-centring takes, over all sections."""
    from polarwall import pipeline

    scan, networks, asked = polarwall.read(source), load_networks(device=device), []

    def measure():
        analysis = polarwall.analyze(scan, bundle=networks)
        return [analysis.summary(artery) for artery in analysis.arteries]

    def counting(patches, poses):
        asked.append(int((poses[:, 2] == 0).sum()))
        return networks.polar(patches, poses)

    tracked = pipeline.follow(pipeline.locate(scan, networks), networks)
    analysis = pipeline.segment(tracked, replace(networks, polar=counting), polarwall.Settings())
    sections = sum(len(artery.sections) for artery in analysis.arteries)
    return {
        "seconds": warm(measure, 3),
        "sections": sections,
        "passes": sum(asked),
        "shape": scan.upright().voxels.shape,
    }


def measuring_repeated(source, times):
    """A stack that runs up and down again, so that its arteries go on."""
    scan = polarwall.read(source)
    added = (int(times) - 1) * scan.voxels.shape[2]
    longer = polarwall.Scan(np.pad(scan.voxels.T, [(0, added), (0, 0), (0, 0)], "symmetric").T, scan.affine)
    sections = sum(len(artery.sections) for artery in polarwall.analyze(longer).arteries)
    return {"seconds": warm(lambda: polarwall.analyze(longer)), "sections": sections}


def paper(device):
    import references

    return references.paper_seconds(device)


def dynunet(device, *shape):
    import references

    return references.dynunet_seconds(device, tuple(map(int, shape)))


def analyze(source, output, option=None, value=None):
    options = {"--centres": {"centres": value}, "--start": {"start": value and value.split(",")}}.get(option, {})
    return warm(lambda: polarwall.analyze(polarwall.read(source), **options).save(output, overwrite=True))


def inspect(source):
    from polarwall.reading import inventory

    return warm(lambda: inventory.inspect(Path(source), polarwall.Settings()))


def compare(baseline, follow_up, output):
    from polarwall import comparison

    return warm(lambda: comparison.compare(baseline, follow_up, output, overwrite=True))


def review(source, results, output):
    """Opens a result and finishes its review."""
    from polarwall.review.session import Session

    def work():
        shutil.rmtree(output, ignore_errors=True)
        session = Session(Path(shutil.copytree(results, output)), polarwall.read(source), load_networks(), "reader")
        session.finish(session.journal.last.revision)

    return warm(work)


def batch(cohort, output):
    from polarwall.cohort import running

    return warm(lambda: running.batch(cohort, output, overwrite=True))


def trace(image, _, option=None, start=None):
    from polarwall.vessel_tree import subject, tracing

    return warm(lambda: tracing.trace(subject.read_subject(Path(image)), start and start.split(",")).mask)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
