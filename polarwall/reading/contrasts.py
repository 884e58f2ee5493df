"""Which of an exam's other series show which contrast, and why any is left out. docs/plaque.md gives the rules."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from polarwall.core.contrasts import UNREADABLE, Contrast, Series, SeriesFacts
from polarwall.core.errors import InputError
from polarwall.core.scan import MEASURABLE_SLICE_MM, Scan
from polarwall.reading.choice import MIN_SLICES, WITHOUT_WALL, follows_contrast, named_stacks, problem_of
from polarwall.reading.dicom import scan_of
from polarwall.reading.exam import Exam
from polarwall.reading.stacks import Stack
from polarwall.reading.volumes import check_affine, is_volume, read_volume
from polarwall.settings import Weighting

AUTO, NONE = "auto", "none"
COARSEST_PIXEL_MM = 1.25
SNAP_WORDS = re.compile(r"(?<![a-z])snap(?![a-z])", re.I)
MPRAGE_WORDS = re.compile(r"mp.?rage", re.I)
REAL_PART = re.compile(r"\\(R|REAL|CR)($|[\\_ ])")
USAGE = f"Give auto, none, or a list such as 4,5,mprage=7,t2=scan.nii.gz. The contrasts are: {', '.join(Contrast)}."


def other_series(wanted: str, exam: Exam | None = None, outlined: Stack | None = None) -> tuple[Series, ...]:
    """`wanted` is as for `--contrasts`. Without an exam, it can name only files."""
    if wanted.strip().lower() == NONE:
        return ()
    if wanted.strip().lower() == AUTO:
        return recognised(exam, outlined) if exam and outlined else ()
    series = tuple(_named(item.strip(), exam, outlined) for item in wanted.split(","))
    contrasts = [each.facts.contrast for each in series]
    if twice := next((each for each in contrasts if contrasts.count(each) > 1), None):
        raise InputError(f"--contrasts names two series as {twice}. Give one of each contrast.")
    return series


def contrast_of(stack: Stack, exam: Exam) -> Contrast | None:
    facts, enhanced = stack.acquisition, stack.acquisition.agent_given or follows_contrast(stack, exam.stacks)
    if SNAP_WORDS.search(facts.description) or (facts.inverted_gradient_echo and _is_real_part(stack)):
        return None if enhanced else Contrast.SNAP  # An enhancing wall would pass for haemorrhage.
    if facts.inverted_gradient_echo or MPRAGE_WORDS.search(facts.description):
        return None if enhanced else Contrast.MPRAGE
    if facts.angiogram:
        return None if enhanced else Contrast.TOF
    if facts.black_blood is False or facts.weighting is None:
        return None
    return Contrast.POST if enhanced and facts.weighting == Weighting.T1 else Contrast(facts.weighting.lower())


def _is_real_part(stack: Stack) -> bool:
    stated = stack.slices[0].frame.text("ComplexImageComponent")
    return bool(REAL_PART.search(f"{stack.acquisition.image_type}\\{stated}"))


def recognised(exam: Exam, outlined: Stack, *, with_voxels: bool = True) -> tuple[Series, ...]:
    """Of several with one contrast, the last that can be read."""
    taken = {contrast_of(outlined, exam): "the outlined series has this contrast"}
    series = {}
    others = [stack for stack in exam.stacks if stack is not outlined and _of_one_visit(stack, outlined)]
    for stack in sorted(others, key=_preference, reverse=True):
        contrast = contrast_of(stack, exam)
        left_out = _objection(stack, contrast, outlined) or taken.get(contrast)
        series[stack] = _loaded(stack, contrast, left_out, with_voxels)
        if not series[stack].facts.left_out:
            taken[contrast] = f"series {stack.label} has this contrast too"
    return tuple(series[stack] for stack in others)


def _of_one_visit(stack: Stack, outlined: Stack) -> bool:
    own, other = stack.acquisition, outlined.acquisition
    return (own.patient, own.study_uid) == (other.patient, other.study_uid)


def _preference(stack: Stack) -> tuple[object, ...]:
    facts = stack.acquisition
    return _is_real_part(stack), stack.grid.spacing_mm.prod().round(1) * -1, facts.time, facts.number or 0


def _objection(stack: Stack, contrast: Contrast | None, outlined: Stack) -> str | None:
    facts, is_signed = stack.acquisition, contrast == Contrast.SNAP and _is_real_part(stack)
    _, pixel_mm, slice_mm = np.sort(stack.grid.spacing_mm).round(3)
    some = outlined.grid.part([0, 0, 0], (9, 9, 9), (np.array(outlined.grid.shape) - 1) / 8 + 1e-6)
    objections = {
        "it is a localiser": facts.localiser,
        "it is derived from another": facts.derived and not is_signed,
        "it is no magnitude image": not (facts.magnitude or is_signed),
        "it is a fat or opposed-phase image": facts.dixon in WITHOUT_WALL,
        "its contrast is none that polarwall uses": contrast is None,
        UNREADABLE: bool(problem_of(stack)),
        "it has too few slices": len(stack.slices) < MIN_SLICES,
        "its voxels are too coarse": pixel_mm > COARSEST_PIXEL_MM or slice_mm > MEASURABLE_SLICE_MM,
        "it lies elsewhere": not (stack.grid.covers(some).any() or outlined.grid.contains(stack.grid.middle_mm)),
    }
    return next((text for text, applies in objections.items() if applies), None)


def _loaded(stack: Stack, contrast: Contrast | None, left_out: str | None, with_voxels: bool = True) -> Series:
    own = stack.acquisition
    facts = SeriesFacts(stack.label, own.series_uid or None, own.description or None, contrast, left_out)
    try:
        return Series(facts, scan_of(stack) if with_voxels and not left_out else None)
    except InputError:
        return Series(replace(facts, left_out=UNREADABLE))


def _named(item: str, exam: Exam | None, outlined: Stack | None) -> Series:
    """What a user asks for by name is refused, not left out, if it cannot be used."""
    word, equals, name = item.partition("=")
    word = word.strip().lower().replace("-", "")  # As in MP-RAGE.
    if not (item and (not equals or (name and word in list(Contrast)))):
        raise InputError(f"--contrasts does not understand {item!r}. {USAGE}")
    contrast, name = (Contrast(word), name) if equals else (None, item)
    if is_volume(Path(name)):
        if contrast is None:
            raise InputError(f"A file does not state its contrast. Name it, as in --contrasts t2={name}.")
        check_affine(scan := read_volume(Path(name)))
        return Series(SeriesFacts("", None, None, contrast), scan)
    if not (exam and outlined):
        raise InputError(f"A single volume has no series {name}. Name files, as in --contrasts t2=scan.nii.gz.")
    stack, *more = named_stacks(exam.stacks, name)
    contrast = contrast or contrast_of(stack, exam)
    faults = {
        f"has several volumes. Name one of: {', '.join(each.label for each in (stack, *more))}.": bool(more),
        "is the one that is outlined. Leave it out.": stack is outlined,
        "is of another patient.": stack.acquisition.patient != outlined.acquisition.patient,
        f"has no contrast that polarwall recognises. State it, as in t2={name}.": contrast is None,
        f"cannot be read. {problem_of(stack)}": bool(problem_of(stack)),
    }
    if fault := next((text for text, applies in faults.items() if applies), None):
        raise InputError(f"Series {name} in --contrasts {fault}")
    return _loaded(stack, contrast, None)


def outlined_contrast(scan: Scan) -> Contrast:
    """A scan that does not say is taken for a T1."""
    weighting, _, after = (scan.source.contrast or "").partition(" ")
    if weighting in (Weighting.T2, Weighting.PD):
        return Contrast(weighting.lower())
    return Contrast.POST if "post" in weighting + after else Contrast.T1
