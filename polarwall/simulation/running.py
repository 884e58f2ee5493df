"""`polarwall.simulate`."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from polarwall.core.errors import InputError
from polarwall.core.quality import Quality
from polarwall.simulation import files, study
from polarwall.simulation.protocols import PROTOCOLS


def simulate(
    output: str | PathLike[str],
    protocol: str = "2d",
    *,
    count: int = 1,
    seed: int = 0,
    quality: str = Quality.CLINICAL,
    overwrite: bool = False,
    progress: Callable[[str], object] = lambda stage: None,
) -> list[Path]:
    """Write studies as DICOM, each in a folder with its exact contours. `study.simulate` gives one in memory."""
    if protocol not in PROTOCOLS or quality not in list(Quality):
        raise InputError(f"The protocol is one of {', '.join(PROTOCOLS)}, and the quality one of {', '.join(Quality)}.")
    folders = [Path(output, study.name_of(protocol, seed, case)) for case in range(count)]
    for folder in folders:
        files.check_free(folder, overwrite)
    for case, folder in enumerate(folders):
        progress(f"Simulating study {case + 1} of {count}")
        files.write_study(study.simulate(protocol, seed, case, quality=quality), folder, overwrite=overwrite)
    return folders
