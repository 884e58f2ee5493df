"""A DICOM picture that says why a study was refused, for an archive that would otherwise hear nothing."""

import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset, config

from polarwall.core.errors import InputError, NoArteryError
from polarwall.core.geometry import Array
from polarwall.outputs.destination import RESULTS, result_folder
from polarwall.outputs.filing import Filing
from polarwall.outputs.tables import RESEARCH_USE
from polarwall.reading.damage import refusing_damage
from polarwall.reading.files import open_files
from polarwall.reading.frames import Frame
from polarwall.reading.headers import read_header
from polarwall.reading.source import derived_uid, patient_and_study

HEADING = "polarwall did not analyse this study."
MAX_CAUSE_CHARACTERS = 2000
WIDTH_PIXELS, LINE_PIXELS, MARGIN_PIXELS, LINE_CHARACTERS = 900, 26, 24, 72


@contextmanager
def notifying(source: Path, output: Path) -> Iterator[None]:
    """A refusal in the block leaves a notice for each DICOM study in `source`, and is then raised as it was."""
    try:
        yield
    except (InputError, NoArteryError) as refusal:
        with suppress(InputError):  # The input may be unreadable, or the disk full. The first cause matters more.
            _write_notices(source, output, str(refusal)[:MAX_CAUSE_CHARACTERS])
        raise


def _write_notices(source: Path, output: Path, cause: str) -> None:
    """A notice never takes the place of a result."""
    folder = result_folder(output)
    # The libraries' remarks on an oddly written name or ID would quote it.
    with warnings.catch_warnings(action="ignore"), config.disable_value_validation():
        notices = [_notice(study, cause) for study in _studies_in(source)]
    if notices and RESULTS not in folder.earlier():
        contents = {f"dicom/notice{number:03d}.dcm": notice for number, notice in enumerate(notices, 1)}
        folder.publish(contents, lambda: folder.check(overwrite=True))


def _studies_in(source: Path) -> list[Dataset]:
    """From whichever headers can be read, of any modality."""
    studies: dict[str, Dataset] = {}
    with open_files(source) as files:
        for file in files:
            with suppress(InputError), refusing_damage(file.name):
                frame = Frame(file, read_header(file) or Dataset())
                uid = frame.text("StudyInstanceUID")
                if uid and uid not in studies and frame.text("SeriesInstanceUID"):  # So the file is not cut within it.
                    study = patient_and_study(frame)
                    study.StudyInstanceUID = uid
                    studies[uid] = study
    return list(studies.values())


def _notice(study: Dataset, cause: str) -> bytes:
    filing = Filing((study,), derived_uid(study.StudyInstanceUID, cause), "Carotid")
    picture = _picture([HEADING, "", *cause.splitlines(), "", RESEARCH_USE])
    notice = hd.sc.SCImage(
        picture,
        "MONOCHROME2",
        8,
        "PATIENT",
        study.StudyInstanceUID,
        patient_orientation=("L", "P"),
        **filing.instance("notice"),
    )
    notice.update(study)
    notice.BodyPartExamined = "NECK"
    notice.ImageComments = f"{HEADING} {cause}"
    notice.save_as(file := BytesIO())
    return file.getvalue()


def _picture(paragraphs: list[str]) -> Array:
    lines = [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, LINE_CHARACTERS) or [""]]
    page = Image.new("L", (WIDTH_PIXELS, LINE_PIXELS * len(lines) + 2 * MARGIN_PIXELS))
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(LINE_PIXELS - 6)
    for row, line in enumerate(lines):
        draw.text((MARGIN_PIXELS, MARGIN_PIXELS + row * LINE_PIXELS), line, 255, font)
    return np.asarray(page)
