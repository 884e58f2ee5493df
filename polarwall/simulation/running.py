"""`polarwall.simulate`."""

from collections.abc import Callable
from itertools import product
from os import PathLike
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.core.quality import Quality
from polarwall.simulation import files, study
from polarwall.simulation.exam.files import write_exam
from polarwall.simulation.exam.study import EXAM_SUFFIX, simulate_exam
from polarwall.simulation.protocols import PROTOCOLS


def simulate(
    output: str | PathLike[str],
    protocol: str = "2d",
    *,
    count: int = 1,
    visits: int = 1,
    seed: int = 0,
    quality: str = Quality.CLINICAL,
    exam: bool = False,
    overwrite: bool = False,
    progress: Callable[[str], object] = lambda stage: None,
) -> list[Path]:
    """Write studies as DICOM, each in a folder with its exact contours. `study.simulate` gives one in memory."""
    if protocol not in PROTOCOLS or quality not in list(Quality):
        raise InputError(f"The protocol is one of {', '.join(PROTOCOLS)}, and the quality one of {', '.join(Quality)}.")
    if exam and (quality != Quality.CLINICAL or visits > 1):
        raise InputError("A whole exam is one visit, of clinical quality. Leave out --quality and --visits, or --exam.")
    scans = list(product(range(count), range(visits)))
    folders = [Path(output, study.name_of(protocol, seed, case, visit) + EXAM_SUFFIX * exam) for case, visit in scans]
    for folder in folders:
        files.check_free(folder, overwrite)
    for at, (case, visit) in enumerate(scans):
        progress(f"Simulating study {at + 1} of {len(scans)}")
        if exam:
            write_exam(simulate_exam(protocol, seed, case), folders[at], overwrite=overwrite)
        else:
            files.write_study(study.simulate(protocol, seed, case, visit, quality), folders[at], overwrite=overwrite)
    return folders
