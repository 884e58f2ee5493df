"""What the command line shows: the stage at work, and a short table at the end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from polarwall.analysis import Analysis
from polarwall.core.scan import Source
from polarwall.outputs.plaque_tables import NAMES

COLUMNS = (
    ("Length\nmm", "length_mm", ".0f"),
    ("Marked\nmm", "marked_length_mm", ".0f"),
    ("Min lumen\nmm2", "min_lumen_area_mm2", ".1f"),
    ("Stenosis\n%", "stenosis_percent", ".0f"),
    ("Mean wall\nmm", "mean_thickness_mm", ".2f"),
    ("Max wall\nmm", "max_thickness_mm", ".2f"),
    ("NWI\n", "nwi", ".2f"),
)
BOUNDS = {  # Shown in the place of a figure that is blank.
    "min_lumen_area_mm2": ("<", "min_lumen_area_at_most_mm2"),
    "stenosis_percent": (">", "stenosis_at_least_percent"),
}


@contextmanager
def stages() -> Iterator[Callable[[str], None]]:
    """A spinner with the name of the current stage, where standard error is a terminal."""
    with Console(stderr=True).status("Starting") as status:
        yield status.update


def _plain() -> Console:
    """Text from headers and file names is never taken for markup."""
    return Console(markup=False, highlight=False, emoji=False)


def _cell(summary: dict[str, float | None], name: str, form: str) -> str:
    if summary[name] is not None:
        return format(summary[name], form)
    sign, bound = BOUNDS.get(name, ("", name))
    return "-" if summary[bound] is None else sign + format(summary[bound], form)


def show_series(source: Source) -> None:
    """Which series of a DICOM input was used."""
    if source.series_uid:
        facts = ", ".join(filter(None, (source.description, source.contrast)))
        _plain().print(f"Series {source.series_number or source.series_uid}: {facts}\n", soft_wrap=True)


def show_analysis(analysis: Analysis, folder: Path) -> None:
    show_series(analysis.scan.source)
    console = _plain()
    for facts in analysis.alignment.series if analysis.alignment else ():
        console.print(facts.sentence, soft_wrap=True)
    if analysis.alignment:
        console.print()
    table = Table("Artery\n", *(Column(title, justify="right") for title, _, _ in COLUMNS), box=None, pad_edge=False)
    summaries = {artery: vars(analysis.summary(artery)) for artery in analysis.arteries}
    for artery, summary in summaries.items():
        cells = (_cell(summary, name, form) for _, name, form in COLUMNS)
        table.add_row(f"{artery.side} {artery.name}", *cells)
    console.print(table, "")
    if any(summary[bound] is not None for summary in summaries.values() for _, bound in BOUNDS.values()):
        console.print("A figure with < or > is only a bound. The report says why.", soft_wrap=True)
    for side, rads in analysis.plaque.rads.items():
        console.print(f"Plaque-RADS on the {side}: {rads} ({rads.evidence})", soft_wrap=True)
    for artery, own in analysis.plaque.summaries.items():
        amounts = ((name, own.of(component).proposed_volume_mm3) for component, name in NAMES.items())
        if proposed := [f"{name} {volume:.0f} mm3" for name, volume in amounts if volume]:
            console.print(f"Proposed in the {artery.side} {artery.name}: {', '.join(proposed)}", soft_wrap=True)
    for warning in analysis.warnings:
        console.print(f"Warning: {warning}", soft_wrap=True)
    console.print(f"Results are in {folder}. Open report.html there to check them.", soft_wrap=True)


def show_scores(scores: dict[str, float]) -> None:
    _plain().print(
        "Against the simulated truth: wall Dice {wall_dice:.3f}, lumen Dice {lumen_dice:.3f}, "
        "{missed:.0%} of sections missed, {false_centre:.0%} with a false centre.".format(**scores),
        soft_wrap=True,
    )
