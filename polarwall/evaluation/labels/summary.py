"""What was found in a folder of labelled cases, in words and as a picture."""

from collections import Counter
from collections.abc import Sequence

from polarwall.evaluation.labels.case import Case
from polarwall.evaluation.labels.pictures import MOST_TILES, sheet
from polarwall.evaluation.labels.survey import Survey

LABELS_PICTURE = "labels.png"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def amount(cases: Sequence[Case]) -> str:
    sections, patients = sum(case.section_count for case in cases), len({case.patient for case in cases})
    return f"{counted(sections, 'section')} in {counted(len(cases), 'scan')} of {counted(patients, 'patient')}"


def describe(survey: Survey) -> str:
    rows = [[case.name, str(case.patient), case.format, _arteries(case)] for case in survey.cases]
    lines = [f"Found labels on {amount(survey.cases)}.\n", aligned([["Case", "Patient", "Labels", "Sections"], *rows])]
    remarks = [f"{case.name}: {note}." for case in survey.cases for note in case.notes]
    remarks += [f"{name} cannot be used. {reason}" for name, reason in survey.unusable.items()]
    return "\n".join([*lines, *([""] if remarks else []), *remarks])


def _arteries(case: Case) -> str:
    counts = Counter(f"{run.side or ''} {name}".strip() for run in case.runs for name in run.names)
    return ", ".join(f"{artery} {count}" for artery, count in counts.items())


def labels_picture(survey: Survey) -> bytes:
    """From cases spread over the whole folder."""
    cases = survey.cases[:: -(-len(survey.cases) // MOST_TILES)]
    rounds = range(len(cases[0].previews))
    tiles = [case.previews[(turn + place) % len(rounds)] for turn in rounds for place, case in enumerate(cases)]
    return sheet(tiles, "Labels")
