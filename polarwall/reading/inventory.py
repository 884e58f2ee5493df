"""What `polarwall inspect` shows: each series, and why it can or cannot be analysed."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from polarwall.core.contrasts import Contrast
from polarwall.core.errors import InputError
from polarwall.core.geometry import Grid
from polarwall.reading.choice import PixelCheck, choose, drawbacks, follows_rule, problem_of
from polarwall.reading.contrasts import recognised
from polarwall.reading.damage import printable
from polarwall.reading.exam import Exam, open_exam
from polarwall.reading.stacks import Stack
from polarwall.reading.volumes import read_volume, volume_at
from polarwall.settings import SeriesRule, Settings


@dataclass(frozen=True)
class Entry:
    label: str  # What to give to --series.
    series_uid: str
    description: str
    contrast: str
    grid: Grid
    problem: str | None  # Why it cannot be read.
    drawbacks: tuple[str, ...]  # What counts against it, worst first.
    chosen: bool
    used_as: Contrast | None = None  # Within the chosen one's contours.


@dataclass(frozen=True)
class Inventory:
    entries: tuple[Entry, ...]
    refusal: str | None = None  # Why none is chosen.


def inspect(
    path: str | PathLike[str], settings: Settings | None = None, pixel_check: PixelCheck | None = None
) -> Inventory:
    """List the input's series, and the one that `read` would choose."""
    path, rule = Path(path), (settings or Settings()).series
    if volume := volume_at(path):
        scan = read_volume(volume)
        coarse = () if scan.wall_is_measurable else ("too coarse to measure the wall",)
        return Inventory((Entry("", "", printable(volume.name), "", scan.grid, None, coarse, chosen=True),))
    with open_exam(path) as exam:
        try:
            chosen, refusal = choose(exam, None, rule, pixel_check), None
        except InputError as error:
            chosen, refusal = None, str(error).splitlines()[0]
        others = recognised(exam, chosen, with_voxels=False) if chosen else ()
        used = {each.facts.label: each.facts.contrast for each in others if not each.facts.left_out}
        entries = (_entry(stack, exam, rule, stack is chosen, used.get(stack.label)) for stack in exam.stacks)
        return Inventory(tuple(entries), refusal)


def print_inventory(inventory: Inventory, console: Console | None = None) -> None:
    """Header text is printed as it is, never as markup."""
    console = console or Console()
    titles = ("Series", "Description", "Contrast", "Voxels", "Size (mm)", "Verdict")
    table = Table(*(Column(title, overflow="fold") for title in titles), box=None, pad_edge=False)
    for entry in inventory.entries:
        shape = "x".join(map(str, entry.grid.shape))
        size = "x".join(f"{step:.2g}" for step in entry.grid.spacing_mm)
        cells = entry.label, entry.description, entry.contrast, shape, size, _verdict(entry)
        table.add_row(*map(Text, cells), style="bold" if entry.chosen else None)
    console.print(table)
    notes = [
        f"Series {entry.label} cannot be analysed. {entry.problem}" for entry in inventory.entries if entry.problem
    ]
    notes += [f"Chosen: series {e.label}, UID {e.series_uid}" for e in inventory.entries if e.chosen and e.series_uid]
    if used := [f"series {each.label} as {each.used_as.title_text}" for each in inventory.entries if each.used_as]:
        notes.append(f"Measured within its contours: {', '.join(used)}.")
    for note in filter(None, dict.fromkeys([*notes, inventory.refusal])):
        console.print(Text(f"\n{note}"), soft_wrap=True)


def _entry(stack: Stack, exam: Exam, rule: SeriesRule, chosen: bool, used_as: Contrast | None) -> Entry:
    facts = stack.acquisition
    outside_rule = () if follows_rule(stack, exam.stacks, rule) else ("outside the site's rule",)
    against = (*outside_rule, *drawbacks(stack, exam.stacks))
    return Entry(
        stack.label,
        facts.series_uid,
        facts.description,
        facts.contrast,
        stack.grid,
        problem_of(stack),
        against,
        chosen,
        used_as,
    )


def _verdict(entry: Entry) -> str:
    if entry.problem:
        return "cannot be read: see below"
    worst = entry.drawbacks[:1]
    return "; ".join(("chosen", *worst) if entry.chosen else worst) or "suitable"
