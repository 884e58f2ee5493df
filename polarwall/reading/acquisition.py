"""What a header says about how its series was acquired."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from pydicom import uid

from polarwall.reading.frames import Frame
from polarwall.reading.headers import sop_classes
from polarwall.settings import Weighting

T2_FROM_TE_MS = 40.0  # 3D turbo spin echo keeps T1 weighting up to an effective echo time of about 30 ms.
T1_UP_TO_TR_MS = 1300.0  # One heartbeat, in a gated scan.
MERGE_TR_MS = (7.0, 15.0)  # 3D-MERGE uses about 10 ms and 6°; time of flight 20 ms and 20°; VIBE 4 ms and 10°.
MERGE_UP_TO_FLIP_DEG = 12.0
INVERSION_FROM_TI_MS = 100.0  # GE states the shorter delay of its fat suppression as an inversion time too.
ANGIOGRAM_UP_TO_TR_MS = 60.0
ANGIOGRAM_UP_TO_TE_MS = 10.0  # Susceptibility weighting has the same repetition time, and a later echo.
CT_CLASSES = {uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage}
DESCRIPTION_LENGTH = 64  # The most that DICOM allows.
GE_COMPONENT = (0x0043, "GEMS_PARM_01", 0x2F)  # 0 is magnitude; then phase, real and imaginary.
PHILIPS_PREPULSE = (0x2001, "Philips Imaging DD 001", 0x1C)  # INV in an MP-RAGE, which has no InversionTime.
NOT_MAGNITUDE = re.compile(r"(^|[\\_])(P|R|I|PHASE|REAL|IMAGINARY|F|FAT)($|[\\_ ])")
POST_CONTRAST_WORDS = re.compile(r"(\+ ?c|(?<![a-z])(c\+|post|gd|gad|gado|ce|km))(?![a-z])|post.?(con|gad|gd)", re.I)
PRE_CONTRAST_WORDS = re.compile(r"(?<![a-z])(pre|non?|without|w/o|ohne|sans)(?![a-z])", re.I)
ANGIOGRAM_WORDS = re.compile(r"(?<![a-z])(tof|cta|(ce)?mra)(?![a-z])|angio", re.I)
DIXON_DESCRIPTION = re.compile(r"^(\w+):|(?:DIX|FLEX|IDEAL).*[ _]([A-Z]+)$")  # GE's prefix, and others' suffix.
NO_AGENT = {"", "NO", "NONE", "N", "0"}
STATED_WEIGHTINGS = {"T1": Weighting.T1, "T2": Weighting.T2, "PROTON_DENSITY": Weighting.PD}


class Dixon(StrEnum):
    """The four images that a scanner makes of one Dixon acquisition."""

    WATER = "water"
    FAT = "fat"
    IN_PHASE = "in-phase"
    OPPOSED_PHASE = "opposed-phase"


DIXON_WORDS = {
    **dict.fromkeys(("W", "WATER"), Dixon.WATER),
    **dict.fromkeys(("F", "FAT"), Dixon.FAT),
    **dict.fromkeys(("IP", "IN", "INPHASE"), Dixon.IN_PHASE),
    **dict.fromkeys(("OP", "OPP", "OUT", "OPPPHASE", "OUTPHASE", "OUTOFPHASE", "OPPOSEDPHASE"), Dixon.OPPOSED_PHASE),
}


@dataclass(frozen=True)
class Acquisition:
    """None means that the header does not say."""

    patient: tuple[str, str] = field(repr=False)  # Only ever compared.
    study_uid: str
    series_uid: str
    number: int | None
    time: str  # Sorts as text, and is empty if unknown.
    description: str
    scanner: str
    dimensions: str  # 2D or 3D.
    image_type: str
    echo_ms: float | None
    localiser: bool
    derived: bool
    magnitude: bool
    dixon: Dixon | None
    black_blood: bool | None
    blood_in_doubt: bool  # The header would be the same if the blood were bright.
    angiogram: bool
    inverted_gradient_echo: bool  # As MP-RAGE and SNAP are.
    ct: bool
    weighting: Weighting | None
    agent_given: bool
    named_post_contrast: bool

    @property
    def incidental(self) -> bool:
        """Whether any original black-blood series would be chosen before this one."""
        return self.localiser or self.derived or self.black_blood is False

    @property
    def contrast(self) -> str:
        post = self.agent_given or self.named_post_contrast
        return f"{self.weighting or ''} {'post-contrast' if post else ''}".strip()


def describe(frame: Frame) -> Acquisition:
    values = [str(value).upper() for value in frame.image_type]
    image_type = "\\".join(values)
    description = frame.text("SeriesDescription", "ProtocolName")[:DESCRIPTION_LENGTH]
    number = frame.number("SeriesNumber")
    echo_ms = frame.number("EffectiveEchoTime", "EchoTime")
    black_blood = _is_black_blood(frame)
    dixon = _dixon(values, description)
    time = frame.text("SeriesTime", "AcquisitionTime")
    agent = frame.text("ContrastBolusAgent").upper()
    return Acquisition(
        patient=(frame.text("PatientID"), frame.text("PatientName")),
        study_uid=frame.text("StudyInstanceUID"),
        series_uid=frame.text("SeriesInstanceUID"),
        number=None if number is None else int(number),
        time=time and frame.text("SeriesDate", "AcquisitionDate") + time,
        description=description,
        scanner=f"{frame.text('Manufacturer')} {frame.text('ManufacturerModelName')}".strip(),
        dimensions=frame.text("MRAcquisitionType"),
        image_type=image_type,
        echo_ms=echo_ms,
        localiser=any(word in image_type for word in ("LOCALIZER", "PROJECTION", "SCOUT")),
        derived=_is_derived(image_type, dixon),
        magnitude=_is_magnitude(frame, values),
        dixon=dixon,
        black_blood=black_blood,
        blood_in_doubt=black_blood is not False and not _nulls_blood(frame) and not _is_spin_echo(frame),
        angiogram=not black_blood and _is_angiogram(frame, f"{image_type} {description}", echo_ms),
        inverted_gradient_echo=_is_gradient_echo(frame) and _is_inverted(frame),
        ct=bool(CT_CLASSES.intersection(sop_classes(frame.header))),
        weighting=_weighting(frame, echo_ms, black_blood),
        agent_given=agent not in NO_AGENT or bool(frame.values("ContrastBolusAgentSequence")),
        named_post_contrast=bool(
            POST_CONTRAST_WORDS.search(description) and not PRE_CONTRAST_WORDS.search(description)
        ),
    )


def _dixon_word(text: str) -> Dixon | None:
    return DIXON_WORDS.get(re.sub(r"[-_ ]", "", text))


def _dixon(image_type: list[str], description: str) -> Dixon | None:
    named = DIXON_DESCRIPTION.search(description.upper())
    words = [*image_type, named[1] or named[2]] if named else image_type
    return next(filter(None, map(_dixon_word, words)), None)


def _is_derived(image_type: str, dixon: Dixon | None) -> bool:
    """Every Dixon image is typed as derived, although no other image of that acquisition is kept."""
    reworked = any(word in image_type for word in ("SECONDARY", "REFORMATTED"))
    return reworked or ("DERIVED" in image_type and (dixon is None or "MPR" in image_type or "SUB" in image_type))


def _is_magnitude(frame: Frame, image_type: list[str]) -> bool:
    stated = frame.text("ComplexImageComponent") or "\\".join(word for word in image_type if not _dixon_word(word))
    return not NOT_MAGNITUDE.search(stated) and frame.private("GE", *GE_COMPONENT) not in (1, 2, 3)


def _sequence(frame: Frame) -> set[str]:
    return set(frame.text("ScanningSequence", "EchoPulseSequence").upper().split("\\"))


def is_echo_planar(frame: Frame) -> bool:
    return "EP" in _sequence(frame) or frame.text("EchoPlanarPulseSequence") == "YES"


def _is_gradient_echo(frame: Frame) -> bool:
    return bool(_sequence(frame) & {"GR", "GRADIENT"})


def _is_spin_echo(frame: Frame) -> bool:
    return bool(_sequence(frame) & {"SE", "SPIN", "IR"}) and not _is_gradient_echo(frame)


def _nulls_blood(frame: Frame) -> bool:
    return frame.text("BloodSignalNulling") == "YES"


def _shows_flow(frame: Frame) -> bool:
    return "YES" in (frame.text("TimeOfFlightContrast"), frame.text("PhaseContrast"))


def _is_inverted(frame: Frame) -> bool:
    """As an MP-RAGE is. Each maker says so in another place."""
    return (
        "IR" in _sequence(frame)
        or frame.text("InversionRecovery") == "YES"
        or (frame.number("InversionTime", "InversionTimes") or 0) >= INVERSION_FROM_TI_MS
        or frame.private("PHILIPS", *PHILIPS_PREPULSE) == "INV"
    )


def _is_black_blood(frame: Frame) -> bool | None:
    """Spin echoes leave flowing blood dark. Gradient echoes leave it bright, unless prepared as 3D-MERGE is."""
    if _nulls_blood(frame):
        return True
    if is_echo_planar(frame) or _shows_flow(frame):
        return False
    if not _is_gradient_echo(frame):
        return True if _is_spin_echo(frame) else None
    repetition_ms, flip_deg = frame.number("RepetitionTime"), frame.number("FlipAngle")
    if repetition_ms and not MERGE_TR_MS[0] <= repetition_ms <= MERGE_TR_MS[1]:
        return False
    if (flip_deg and flip_deg > MERGE_UP_TO_FLIP_DEG) or _is_inverted(frame):
        return False
    return True if repetition_ms or flip_deg else None


def _is_angiogram(frame: Frame, names: str, echo_ms: float | None) -> bool:
    """It says so, or else it is a fast gradient echo whose flip angle saturates all but inflowing or enhanced blood."""
    if _shows_flow(frame) or frame.text("AngioFlag") == "Y" or ANGIOGRAM_WORDS.search(names):
        return True
    return (
        _is_gradient_echo(frame)
        and not is_echo_planar(frame)
        and (frame.number("FlipAngle") or 0) > MERGE_UP_TO_FLIP_DEG
        and (frame.number("RepetitionTime") or 0) <= ANGIOGRAM_UP_TO_TR_MS
        and (echo_ms or 0) <= ANGIOGRAM_UP_TO_TE_MS
        and not _is_inverted(frame)
    )


def _weighting(frame: Frame, echo_ms: float | None, black_blood: bool | None) -> Weighting | None:
    repetition_ms = frame.number("RepetitionTime")
    if black_blood is False or not echo_ms or not repetition_ms:
        return STATED_WEIGHTINGS.get(frame.text("AcquisitionContrast"))
    if echo_ms >= T2_FROM_TE_MS:
        return Weighting.T2
    return Weighting.T1 if repetition_ms <= T1_UP_TO_TR_MS else Weighting.PD
