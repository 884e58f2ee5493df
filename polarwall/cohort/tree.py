"""A cohort as a folder tree. A study is a volume, a zip, or the lowest folder that holds all of one DICOM exam."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydicom import config

from polarwall.cohort.study import Study
from polarwall.core.errors import InputError
from polarwall.outputs.destination import BATCH, RESULTS
from polarwall.reading.damage import printable, refusing_damage
from polarwall.reading.files import on_disk
from polarwall.reading.headers import read_header
from polarwall.reading.volumes import is_label_map, is_volume

DICOM_SUFFIXES = (".dcm", ".ima")
IGNORED = (".", "__MACOSX", "DICOMDIR", "labelsTr", "labelsTs")
ARCHIVES = (".tar", ".tar.gz", ".tgz", ".7z", ".rar")
PACKED = "Of archives, only zip is read. Unpack it."
MIXED = "It holds the files of several exams. Give each exam a folder of its own, or list its series in a manifest."
EMPTY = "It holds no DICOM, zip, NIfTI, NRRD or MetaImage scan."


@dataclass(frozen=True)
class _Found:
    path: Path
    dicom: bool = False
    exam: tuple[str, ...] | None = None  # What all of its files share, if that can be read.
    images: frozenset[str] = frozenset()  # One from each of its folders.
    problem: str | None = None


def found_studies(root: Path, output: Path) -> Iterator[Study]:
    """A folder just below the root that holds no scan is listed too, so that no study goes missing unseen."""
    found = _search(root, {root.resolve(), output.resolve()}, top=True)
    if all(each.problem == EMPTY for each in found):
        raise InputError(f"{root} holds no scans. Give a folder of studies, or a CSV with a column named path.")
    for each in found:
        shown = root.resolve().name if each.path == root else each.path.relative_to(root).as_posix()
        yield Study(each.path.absolute(), shown, {"path": shown}, problem=each.problem)


def _search(folder: Path, above: set[Path], top: bool = False) -> list[_Found]:
    """Follows links, but not back into the folders `above`."""
    try:
        with refusing_damage(printable(folder)):
            entries = sorted(each for each in folder.iterdir() if not each.name.startswith(IGNORED))
            files, folders = [each for each in entries if each.is_file()], [each for each in entries if each.is_dir()]
    except InputError as error:
        return [_Found(folder, problem=str(error))]
    names = {each.name for each in files}
    if BATCH in names:
        return []
    whole = {path for path in files if is_volume(path) or path.suffix.lower() == ".zip"}
    found = [_Found(path) for path in sorted(whole) if not is_label_map(path)]
    found += [_Found(path) for path in sorted(set(entries) - {*files, *folders})]  # Such as links to a missing disk.
    found += [_Found(path, problem=PACKED) for path in files if path.name.lower().endswith(ARCHIVES)]
    found += _dicom_in(folder, [path for path in files if path not in whole])
    for inner in folders:
        if inner.resolve() not in above and not (RESULTS in names and inner.name == "dicom"):
            found += _search(inner, above | {inner.resolve()}) or (_empty(inner) if top else [])
    return _joined(folder, found)


def _empty(folder: Path) -> list[_Found]:
    return [] if (folder / BATCH).exists() or (folder / RESULTS).exists() else [_Found(folder, problem=EMPTY)]


def _dicom_in(folder: Path, files: list[Path]) -> list[_Found]:
    """From its first and last DICOM files, unless they differ."""
    first, last = (next(_identified(ordered), None) for ordered in (files, reversed(files)))
    if first is None or last is None:
        return [_Found(folder, dicom=True)] if any(path.suffix.lower() in DICOM_SUFFIXES for path in files) else []
    if first.exam == last.exam:
        return [_Found(folder, True, first.exam, first.images)]
    singles = list(_identified(files))
    return singles if len({each.exam for each in singles}) == len(singles) else [_Found(folder, problem=MIXED)]


def _identified(files: Iterable[Path]) -> Iterator[_Found]:
    return filter(None, map(_image, files))


def _image(path: Path) -> _Found | None:
    with suppress(InputError), refusing_damage(path), config.disable_value_validation():
        header = read_header(on_disk(path))
        if header is not None and "Rows" in header:
            exam = tuple(str(header.get(key)) for key in ("StudyInstanceUID", "PatientID", "StudyDate"))
            return _Found(path, True, exam, frozenset([str(header.get("SOPInstanceUID"))]))
    return None


def _joined(folder: Path, found: list[_Found]) -> list[_Found]:
    """The folders of one exam's series become one study. Copies of an exam do not."""
    parts = [each for each in found if each.exam]
    images = frozenset(image for part in parts for image in part.images)
    distinct = len(images) == sum(len(part.images) for part in parts)
    if len(parts) < 2 or len({part.exam for part in parts}) > 1 or not distinct:
        return found
    others = [each for each in found if not each.dicom and each.problem != EMPTY]
    return [_Found(folder, True, parts[0].exam, images), *others]
