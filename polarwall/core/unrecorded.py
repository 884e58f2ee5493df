"""Which files version 0.1.0, which kept no record, wrote into a folder.

Each kind of output is known by words in its marker, and its files by their exact names. DICOM files must also say that
polarwall made them. These lists describe that version, and do not follow today's outputs.
"""

import re
from contextlib import suppress
from pathlib import Path

_NETWORKS = ("detector", "distance", "polar", "triplet")
_CONFIGS = (
    *("cart_reg", "cart_unet", "export", "fine_tune", "inference", "networks"),
    *("polar_reg", "polar_res_reg", "tracing", "tracing_dictionary", "train"),
)
_BUNDLE = (
    *("LICENSE", "docs/README.md", "docs/curves.png", "configs/logging.conf", "configs/metadata.json"),
    *(f"configs/{name}.yaml" for name in _CONFIGS),
    *(f"models/{name}.{suffix}" for name in _NETWORKS for suffix in ("pt", "onnx")),
    *("models/trace_fundus.pt", "models/trace_volume.pt", "models/calibration.json"),
)
_SCORES = (
    *("scores.csv", "summary.txt", "bland-altman.png", "labels.png"),
    *("worst-automatic.png", "worst-true-centres.png"),
)
_TREE = ("branches.csv", "tree.graphml", "tree.swc", "tree.vtp", "tree.png")
_NOTICE = rb'"notice": "For research use only\. polarwall '
_OUTPUTS = {  # By its marker: what that holds, and the other files.
    "results.json": (_NOTICE, ("sections.csv", "labels.nii.gz", "report.html")),
    "batch.json": (_NOTICE, ("arteries.csv", "failures.csv", "changes.csv", "index.html")),
    "changes.csv": (rb"\Aside,stretch,artery,from_mm,to_mm,length_mm,marked_length_mm,", ("comparison.html",)),
    "trace.json": (rb'(?s)"format_version": 1,.*"trained_on": .*"junctions": ', _TREE),
    "truth.json": (rb'\A\{"format_version": 1, "version": "[^"]*", "study": ', ()),
    "metrics.json": (rb'"figures_without_patients_trained_on": ', _SCORES),
    "training.json": (rb'(?s)"started_from": .*"learned_from": ', _BUNDLE),
    "data.txt": (rb"\nTraining on .*held out|\nTraining on .*Held out", ("labels.png",)),
}
_DICOM = {"results.json": r"seg|sr|overlay(\d{3})", "truth.json": r"IM(\d{4})"}  # The number is the instance's.


def unrecorded_files(folder: Path, marker: str) -> list[str]:
    """Paths within the folder. Some may be missing."""
    if marker not in _OUTPUTS or not (folder / marker).is_file():
        return []
    words, others = _OUTPUTS[marker]
    if not re.search(words, (folder / marker).read_bytes()):
        return []
    names = [marker, *others]
    if marker == "trace.json":
        suffix = "nii.gz" if (folder / "probability.nii.gz").exists() else "png"
        names += [f"mask.{suffix}", f"probability.{suffix}"]
    if marker in _DICOM:
        names += [f"dicom/{path.name}" for path in folder.glob("dicom/*.dcm") if _is_own(path, _DICOM[marker])]
    return names


def _is_own(path: Path, stems: str) -> bool:
    from pydicom import dcmread
    from pydicom.errors import InvalidDicomError

    if name := re.fullmatch(stems, path.stem):
        with suppress(InvalidDicomError):
            header = dcmread(path, specific_tags=["Manufacturer", "InstanceNumber"])
            return header.get("Manufacturer") == "polarwall" and header.get("InstanceNumber") == int(name[1] or 1)
    return False
