"""How well readers agree, from their independent reads of the same studies."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from polarwall.core.artery import Name, without_rejected
from polarwall.core.errors import InputError
from polarwall.core.folder import Folder
from polarwall.core.geometry import Array
from polarwall.evaluation.labels.pictures import png
from polarwall.evaluation.statistics import icc, limits_of_agreement
from polarwall.measurement.dice import lumen_and_wall_dice
from polarwall.outputs.destination import RESULTS
from polarwall.outputs.plain import plain
from polarwall.outputs.saved import read_results
from polarwall.outputs.spreadsheet import csv_of
from polarwall.review.positions import Sections, sections_of
from polarwall.review.reads import finished_reads
from polarwall.review.rules import on_one_stretch

FILES = ("agreement.csv", "overlap.csv", "reads.csv", "bland-altman.png")
MEASURES = {
    "wall_volume_mm3": "Wall volume, mm3",
    "lumen_volume_mm3": "Lumen volume, mm3",
    "mean_thickness_mm": "Mean thickness, mm",
    "max_thickness_mm": "Maximum thickness, mm",
    "nwi": "NWI",
    "stenosis_percent": "Stenosis, %",
}

Row = dict[str, Any]
Readers = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Read:
    """The external carotids are left out, as trials leave them out."""

    reader: str
    summaries: dict[tuple[str, str], Row]  # By side and artery.
    sections: Sections
    grades: dict[str, str]  # By side.


@dataclass(frozen=True)
class Agreement:
    """The rows of its three tables."""

    measures: list[Row]
    overlaps: list[Row]
    reads: list[Row]


def measure_agreement(studies: Mapping[str, Path], output: Path, overwrite: bool) -> Agreement:
    """`studies` are folders of results, by name."""
    folder = Folder(output, FILES)
    folder.check(overwrite)
    overlaps, rows = [], []
    spellings: dict[str, str] = {}
    ratings: dict[tuple[Readers, str], list[tuple[float, float]]] = defaultdict(list)
    for name, study in studies.items():
        reads = sorted((_read(each, spellings) for each in finished_reads(study)), key=lambda read: read.reader)
        rows += [{"study": name} | row for read in reads for row in _rows(read)]
        for first, second in combinations(reads, 2):
            overlaps.append({"study": name} | _named((first.reader, second.reader)) | _overlap(first, second))
            for measure, pair in _paired(first, second):
                ratings[(first.reader, second.reader), measure].append(pair)
    if not ratings:
        raise InputError("No artery has two finished reads. Each reader runs `polarwall review --independent` first.")
    arrays = {key: np.array(pairs) for key, pairs in ratings.items()}
    measures = [_named(readers) | {"measure": name} | _figures(pairs) for (readers, name), pairs in arrays.items()]
    agreement = Agreement(plain(measures), plain(overlaps), rows)
    contents = (*map(csv_of, (agreement.measures, agreement.overlaps, agreement.reads)), _bland_altman(arrays))
    folder.publish(dict(zip(FILES, contents, strict=True)), lambda: folder.check(overwrite))
    return agreement


def summary_lines(agreement: Agreement) -> Iterator[str]:
    """For each pair of readers, the mean Dice of their studies and the figures of each measure."""

    def text(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    def readers_of(row: Row) -> Readers:
        return row["first_reader"], row["second_reader"]

    for readers in dict.fromkeys(map(readers_of, agreement.measures)):
        dices = [row["wall_dice"] for row in agreement.overlaps if readers_of(row) == readers and row["sections"]]
        yield f"{' and '.join(readers)}: wall Dice {text(np.mean(dices) if dices else None, '.3f')}"
        for row in (each for each in agreement.measures if readers_of(each) == readers):
            limits = f"{text(row['lower_limit'], '+.3g')} to {text(row['upper_limit'], '+.3g')}"
            figures = f"ICC {text(row['icc'], '.3f')}, CV {text(row['cv_percent'], '.1f')}%, bias {row['bias']:+.3g}"
            yield f"  {MEASURES[row['measure']]}: {figures} ({limits}), {row['arteries']} arteries"


def _read(folder: Path, spellings: dict[str, str]) -> Read:
    """`spellings` keeps each reader's name as it was first met, by the name of their folders."""
    saved = read_results(folder)
    assert saved.review
    arteries = json.loads((folder / RESULTS).read_bytes())["arteries"]
    return Read(
        spellings.setdefault(folder.name, saved.review.reader),
        {(each["side"], each["artery"]): each["summary"] for each in arteries if each["artery"] != Name.ECA},
        sections_of(without_rejected(artery for artery in saved.arteries if artery.name != Name.ECA)),
        {grade.side: grade.quality for grade in saved.review.grades},
    )


def _named(readers: Readers) -> Row:
    return {"first_reader": readers[0], "second_reader": readers[1]}


def _rows(read: Read) -> Iterator[Row]:
    for (side, artery), summary in read.summaries.items():
        figures = {name: summary[name] for name in ("length_mm", *MEASURES)}
        yield {"reader": read.reader, "side": side, "artery": artery, "image_grade": read.grades.get(side)} | figures


def _paired(first: Read, second: Read) -> Iterator[tuple[str, tuple[float, float]]]:
    """Each measure of each artery for which both have a number."""
    for artery, summary in first.summaries.items():
        for name in MEASURES:
            own, other = summary[name], second.summaries.get(artery, {}).get(name)
            if own is not None and other is not None:
                yield name, (own, other)


def _overlap(first: Read, second: Read) -> Row:
    """The mean Dice of the sections that both kept, and how many only one of them did."""
    matches = on_one_stretch(first.sections, second.sections)
    dices = []
    for section, found in zip(first.sections, matches, strict=True):
        if candidates := [second.sections[index] for index in np.flatnonzero(found)]:
            apart_mm = [np.linalg.norm(each.centre_mm - section.centre_mm) for each in candidates]
            dices.append(lumen_and_wall_dice(section, candidates[int(np.argmin(apart_mm))]))
    lumen_dice, wall_dice = np.mean(dices, axis=0) if dices else (None, None)
    unmatched = np.sum(~matches.any(axis=0)) + np.sum(~matches.any(axis=1))
    return {"sections": len(dices), "unmatched_sections": unmatched, "lumen_dice": lumen_dice, "wall_dice": wall_dice}


def _figures(pairs: Array) -> Row:
    """`pairs` is [artery, reader]. The CV is the SD within an artery over the mean. What is not defined is blank."""
    differences, mean = pairs[:, 0] - pairs[:, 1], pairs.mean()
    low, bias, high = limits_of_agreement(differences) if len(pairs) > 1 else (np.nan, differences[0], np.nan)
    cv_percent = 100 * np.sqrt(np.mean(differences**2) / 2) / mean if mean else np.nan
    figures = {"mean": mean, "icc": icc(pairs), "cv_percent": cv_percent, "bias": bias}
    figures |= {"lower_limit": low, "upper_limit": high}
    return {"arteries": len(pairs)} | {name: None if np.isnan(value) else value for name, value in figures.items()}


def _bland_altman(ratings: dict[tuple[Readers, str], Array]) -> bytes:
    pairs_of_readers = list(dict.fromkeys(readers for readers, _ in ratings))
    figure = Figure((3.2 * len(MEASURES), 3.4 * len(pairs_of_readers)), layout="constrained")
    rows = figure.subplots(len(pairs_of_readers), len(MEASURES), squeeze=False)
    for row, readers in zip(rows, pairs_of_readers, strict=True):
        row[0].set_ylabel(" − ".join(readers), parse_math=False)
        for axes, (name, title) in zip(row, MEASURES.items(), strict=True):
            pairs = ratings.get((readers, name), np.empty((0, 2)))
            differences = pairs[:, 0] - pairs[:, 1]
            axes.scatter(pairs.mean(axis=1), differences, s=14, alpha=0.7, linewidths=0)
            axes.set(title=title, xlabel="Mean of the two")
            limits = limits_of_agreement(differences) if len(pairs) > 1 else ()
            for level, style in zip(limits, ("--", "-", "--"), strict=False):
                axes.axhline(level, color="0.3", linestyle=style, linewidth=1)
    return png(figure)
