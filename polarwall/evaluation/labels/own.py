"""polarwall's own files as labels: an analysis's results.json, and a simulated study's truth.json."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from polarwall.core.artery import Artery, Name, Section, Side, Verdict, without_rejected
from polarwall.core.errors import InputError
from polarwall.evaluation.labels.case import CAROTIDS, Labelled, Run, ScanInput
from polarwall.outputs.saved import MAX_RESULTS_BYTES, read_results
from polarwall.reading.damage import refusing_damage


def read_analysed(path: Path, source: ScanInput) -> Labelled:
    saved = read_results(path)
    source = source.or_series(saved.scan.series_uid)
    scan = source.read()
    arteries = without_rejected(saved.analysis(scan).arteries)
    remarks = {Verdict.REJECTED: "left out: rejected", Verdict.UNREVIEWED: "are the networks' own, unreviewed"}
    verdicts = (section.verdict for artery in saved.arteries for section in artery.sections)
    notes = Counter(remarks[each] for each in verdicts if each in remarks)
    return Labelled(scan, source.series, runs_of(arteries), notes)


def read_truth(path: Path, source: ScanInput) -> Labelled:
    with refusing_damage(path):
        if path.stat().st_size > MAX_RESULTS_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_RESULTS_BYTES:,} bytes. Simulate the study again.")
        arteries = [
            Artery(Side(artery["side"]), Name(artery["artery"]), tuple(map(_true_section, artery["sections"])))
            for artery in json.loads(path.read_bytes())["arteries"]
        ]
    return Labelled(source.read(), source.series, runs_of(arteries))


def _true_section(row: dict) -> Section:
    centre, normal, direction = np.asarray_chkfinite([row[key] for key in ("centre_mm", "normal", "direction")], float)
    lumen, outer = (np.asarray_chkfinite(row[key], float).reshape(-1, 3) for key in ("lumen_mm", "outer_mm"))
    return Section(float(row["position_mm"]), float(row["length_mm"]), centre, normal, direction, lumen, outer)


def runs_of(arteries: Sequence[Artery]) -> list[Run]:
    """On each side, the common carotid with the internal, and the external."""
    runs, arteries = [], [each for each in arteries if each.name in CAROTIDS]
    for side in Side:
        for external in (False, True):
            own = [each for each in arteries if each.side == side and (each.name == Name.ECA) == external]
            own.sort(key=lambda artery: artery.name != Name.CCA)
            if named := [(artery.name, section) for artery in own for section in artery.sections]:
                runs.append(Run(side, external, *zip(*named, strict=True)))
    return runs
