"""Independent reads of one study. Each reader has a folder of results of their own, inside the study's."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path

import msgspec

from polarwall.core.errors import InputError
from polarwall.core.scan import Scan
from polarwall.outputs.destination import JOURNAL, READS, RESULTS, check_destination, is_corrected, result_folder
from polarwall.outputs.saved import read_results
from polarwall.review.cautions import warnings_after
from polarwall.review.plaque import with_plaque_warnings
from polarwall.review.session import sole_use


class _Reviewed(msgspec.Struct):
    """Of a results.json, no more than is needed to tell whether it was reviewed."""

    review: msgspec.Raw


def read_folder(study: Path, reader: str) -> Path:
    """The same, in whatever case the reader types their name."""
    name = " ".join(reader.casefold().split())
    readable = re.sub(r"\W+", "-", name)[:32]
    return study / READS / f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def is_finished(folder: Path) -> bool:
    """Whether a review was finished there, and none has begun since."""
    if (folder / JOURNAL).exists():
        return False
    try:
        return bytes(msgspec.json.decode((folder / RESULTS).read_bytes(), type=_Reviewed).review) != b"null"
    except (OSError, msgspec.DecodeError):
        return False


def finished_reads(study: Path) -> list[Path]:
    return [folder for folder in sorted(study.glob(f"{READS}/*")) if is_finished(folder)]


def begin_read(study: Path, scan: Scan, reader: str) -> Path:
    """The reader's folder. A new one holds the automatic result, whatever others have made of that."""
    folder = read_folder(study, reader)
    if is_corrected(folder):
        return folder
    analysis = read_results(study).analysis(scan)
    if analysis.review:
        automatic = analysis.review.automatic
        warnings = warnings_after(analysis, automatic, ())
        unread = replace(analysis, arteries=automatic, warnings=warnings, review=None)
        with_plaque_warnings(analysis, unread).save(folder, overwrite=True)
    else:  # A copy keeps the UIDs to which the read's DICOM will point back.
        result_folder(folder).publish(_files_in(study), lambda: check_destination(folder, overwrite=True))
    return folder


def check_can_be_final(study: Path, reader: str) -> None:
    folder = read_folder(study, reader)
    if not is_finished(folder):
        remedy = "Check the name, or choose the finished studies with --study."
        raise InputError(f"{reader} has not finished an independent read of {study}. {remedy}")
    if read_results(folder).scan.fingerprint != read_results(study).scan.fingerprint:
        raise InputError(f"{folder} is a read of another scan than {study} now has. Move it away, and read it again.")
    if is_corrected(study) and not _is_a_read(study):
        raise InputError(f"{study} holds a review of its own, which is never overwritten. Leave this study out.")


def make_final(study: Path, reader: str) -> None:
    """The study's own outputs become a copy of this reader's. Every read stays."""
    with sole_use(study):
        check_can_be_final(study, reader)
        result_folder(study).publish(_files_in(read_folder(study, reader)), lambda: check_can_be_final(study, reader))


def _is_a_read(study: Path) -> bool:
    """Whether its result came from one of its reads, so that replacing it loses nothing."""
    review = read_results(study).review
    if not review or (study / JOURNAL).exists():
        return False
    reads = (read_results(path).review for path in study.glob(f"{READS}/*/{RESULTS}"))
    return any(
        read and review.sign_offs[-1] in read.sign_offs and read.edits[: len(review.edits)] == review.edits
        for read in reads
    )


def _files_in(folder: Path) -> dict[str, bytes]:
    return {name: (folder / name).read_bytes() for name in result_folder(folder).earlier() if name != JOURNAL}
