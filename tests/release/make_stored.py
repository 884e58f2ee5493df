"""Makes stored-0.1.0.tar.xz: small examples of everything that version 0.1.0 stores, written by its own code.

    PYTHONPATH=CLONE:CLONE/tests python make_stored.py     # CLONE is a checkout of that version

The scan is two drawn rings in noise, the contours are exact circles, and the bundle's weights are random.
"""

import json
import tarfile
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import yaml
from monai.bundle import ConfigParser
from reviews import Tab
from studies import analysis_of, classic, neck_scan, new_uid, store, turned

from polarwall import Scan, Settings, read
from polarwall.cohort.running import batch
from polarwall.cohort.stamps import Input, write_stamp
from polarwall.comparison import compare
from polarwall.networks.engine import NETWORKS, load_networks, shipped_bundle
from polarwall.outputs.tables import fingerprint
from polarwall.simulation.files import write_study
from polarwall.simulation.study import Study
from polarwall.training.export import export


def rings():
    scan = neck_scan(3)
    column, row, _ = np.indices(scan.voxels.shape)
    radius_mm = np.minimum(*(np.hypot(0.6 * (column - x), 0.5 * (row - y)) for x, y in ((17.3, 20.2), (55.6, 26.1))))
    voxels = np.select([radius_mm < 3, radius_mm < 4.5], [20, 600], 300) + scan.voxels[..., :1] // 10
    return Scan(voxels.astype(np.uint16), scan.affine)


def analysed(source):
    analysis = analysis_of(read(source))
    common, internal, other = analysis.arteries

    def placed(artery, first_mm):
        intervals = {"lumen_interval_mm": 0.2, "outer_interval_mm": 0.3}
        sections = (replace(s, position_mm=s.position_mm + first_mm, **intervals) for s in artery.sections)
        return replace(artery, sections=tuple(sections), from_bifurcation=True)

    arteries = placed(common, -10.5), placed(internal, 1.5), other
    return replace(analysis, arteries=arteries, weights=load_networks().weights)


def corrected(folder, source):
    tab = Tab.of(folder, read(source), "First^Reader")
    tab.drag((0, 1), outer_mm=1)
    tab.post("edit/judge", sections=[(1, 1)], accept=True)
    tab.post("edit/judge", sections=[(2, 0)], accept=False)
    return tab


def write_results(root):
    rows = ["path,subject,date"]
    for name, day in (("first", "20200301"), ("second", "20220301")):
        source = store(classic(rings(), StudyDate=day, StudyInstanceUID=new_uid(name)), root / "scans" / name)
        analysed(source).save(folder := root / "batch" / "studies" / name)
        given = Input(source, None, Settings(), root / "batch")
        write_stamp(
            folder, {"listing": given.listing, "contents": given.contents, "fingerprint": fingerprint(given.scan)}
        )
        rows.append(f"{name},P01,{day}")
    (root / "scans" / "list.csv").write_text("\n".join(rows) + "\n")
    corrected(root / "batch/studies/second", root / "scans/second").post("finish")
    assert not batch(root / "scans" / "list.csv", root / "batch", workers=1).failures
    for name in ("results", "unfinished", "finished"):
        analysed(root / "scans/first").save(root / name)
    corrected(root / "unfinished", root / "scans/first")
    corrected(root / "finished", root / "scans/first").post("finish")
    compare(root / "batch/studies/first", root / "batch/studies/second", root / "comparison")
    truth = analysed(root / "scans/first").arteries
    write_study(Study("rings", "2d", False, turned(rings(), (2, 1, 0), (0, 0, 0)), truth, {}), root / "simulated")


def write_bundle(folder):
    definitions = yaml.safe_load((shipped_bundle() / "configs/networks.yaml").read_text())
    for each in definitions.values():
        each["widths"] = [2] * len(each["widths"])
    for name in ("configs", "models"):
        (folder / name).mkdir(parents=True)
    (folder / "configs/networks.yaml").write_text(yaml.safe_dump(definitions))
    torch.manual_seed(0)
    for name in NETWORKS:
        module = ConfigParser(definitions).get_parsed_content(f"{name}_def")
        torch.save(module.state_dict(), folder / "models" / f"{name}.pt")
    export(folder, "The weights are random.", list(load_networks().rotations))
    for path in folder.glob("models/trace_*"):
        path.unlink()
    record = {"version": "0.1.0", "started_from": load_networks().weights.sha256, "budgets": [], "held_out": None}
    record |= {"verdict": "Untested.", "learned_from": {"salt": "00", "digests": []}}
    (folder / "training.json").write_text(json.dumps(record, indent=2) + "\n")


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with TemporaryDirectory() as root:
        write_results(Path(root))
        write_bundle(Path(root, "bundle"))
        with tarfile.open(Path(__file__).with_name("stored-0.1.0.tar.xz"), "w:xz", preset=9) as archive:
            archive.add(root, ".", filter=anonymous)
