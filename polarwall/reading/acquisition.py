"""What a header says about how its series was acquired."""

import re
from dataclasses import dataclass, field

from polarwall.reading.frames import Frame
from polarwall.settings import Weighting

T2_FROM_TE_MS = 40.0  # 3D turbo spin echo keeps T1 weighting up to an effective echo time of about 30 ms.
T1_UP_TO_TR_MS = 1300.0  # One heartbeat, in a gated scan.
MERGE_TR_MS = (7.0, 15.0)  # 3D-MERGE uses about 10 ms and 6°; time of flight 20 ms and 20°; VIBE 4 ms and 10°.
MERGE_UP_TO_FLIP_DEG = 12.0
DESCRIPTION_LENGTH = 64  # The most that DICOM allows.
NOT_MAGNITUDE = re.compile(r"(^|[\\_])(P|R|I|PHASE|REAL|IMAGINARY|F|FAT)($|[\\_ ])")
POST_CONTRAST_WORDS = re.compile(r"(\+ ?c|(?<![a-z])(c\+|post|gd|gad|gado|ce|km))(?![a-z])|post.?(con|gad|gd)", re.I)
PRE_CONTRAST_WORDS = re.compile(r"(?<![a-z])(pre|non?|without|w/o|ohne|sans)(?![a-z])", re.I)
NO_AGENT = {"", "NO", "NONE", "N", "0"}
STATED_WEIGHTINGS = {"T1": Weighting.T1, "T2": Weighting.T2, "PROTON_DENSITY": Weighting.PD}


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
    echo_ms: float | None
    localiser: bool
    derived: bool
    magnitude: bool
    black_blood: bool | None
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
    image_type = frame.text("FrameType", "ImageType").upper()
    description = frame.text("SeriesDescription", "ProtocolName")[:DESCRIPTION_LENGTH]
    number = frame.number("SeriesNumber")
    echo_ms = frame.number("EffectiveEchoTime", "EchoTime")
    black_blood = _is_black_blood(frame)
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
        echo_ms=echo_ms,
        localiser=any(word in image_type for word in ("LOCALIZER", "PROJECTION", "SCOUT")),
        derived=any(word in image_type for word in ("DERIVED", "SECONDARY", "REFORMATTED")),
        magnitude=not NOT_MAGNITUDE.search(frame.text("ComplexImageComponent") or image_type),
        black_blood=black_blood,
        weighting=_weighting(frame, echo_ms, black_blood),
        agent_given=agent not in NO_AGENT or bool(frame.header.get("ContrastBolusAgentSequence")),
        named_post_contrast=bool(
            POST_CONTRAST_WORDS.search(description) and not PRE_CONTRAST_WORDS.search(description)
        ),
    )


def _sequence(frame: Frame) -> set[str]:
    return set(frame.text("ScanningSequence", "EchoPulseSequence").upper().split("\\"))


def _is_black_blood(frame: Frame) -> bool | None:
    """Spin echoes leave flowing blood dark. Gradient echoes leave it bright, unless prepared as 3D-MERGE is."""
    sequence = _sequence(frame)
    if frame.text("BloodSignalNulling") == "YES":
        return True
    if "EP" in sequence or "YES" in map(
        frame.text, ("EchoPlanarPulseSequence", "TimeOfFlightContrast", "PhaseContrast")
    ):
        return False
    if not sequence & {"GR", "GRADIENT"}:
        return True if sequence & {"SE", "SPIN", "IR"} else None
    repetition_ms, flip_deg = frame.number("RepetitionTime"), frame.number("FlipAngle")
    if "IR" in sequence or frame.text("InversionRecovery") == "YES":
        return False
    if repetition_ms and not MERGE_TR_MS[0] <= repetition_ms <= MERGE_TR_MS[1]:
        return False
    if flip_deg and flip_deg > MERGE_UP_TO_FLIP_DEG:
        return False
    return True if repetition_ms or flip_deg else None


def _weighting(frame: Frame, echo_ms: float | None, black_blood: bool | None) -> Weighting | None:
    repetition_ms = frame.number("RepetitionTime")
    if black_blood is False or not echo_ms or not repetition_ms:
        return STATED_WEIGHTINGS.get(frame.text("AcquisitionContrast"))
    if echo_ms >= T2_FROM_TE_MS:
        return Weighting.T2
    return Weighting.T1 if repetition_ms <= T1_UP_TO_TR_MS else Weighting.PD
