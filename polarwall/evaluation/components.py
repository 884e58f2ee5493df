"""A case's labels of plaque components, beside what polarwall finds within that case's own contours."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polarwall.core.artery import Artery, Name, Section
from polarwall.core.components import NO_EDITS, Component, Marking
from polarwall.core.contrasts import Classifier
from polarwall.core.errors import InputError
from polarwall.core.geometry import Array
from polarwall.core.scan import Scan
from polarwall.evaluation.labels.case import Case
from polarwall.outputs.components import COMPONENT_VALUES
from polarwall.plaque.alignment import align
from polarwall.plaque.composition import Composer, Composition, is_on
from polarwall.plaque.patch import PIXEL_MM, Patch
from polarwall.plaque.regions import holds, region_of
from polarwall.reading.damage import refusing_damage
from polarwall.reading.volumes import is_volume, read_volume
from polarwall.settings import Settings


@dataclass(frozen=True, eq=False)
class LabelledPatch:
    patch: Patch
    masks: dict[Component, Array]  # Of the components that the labels know in this section.
    found: Composition


@dataclass(frozen=True)
class ComponentScore:
    """Over all sections in which both the labels and polarwall know the component."""

    sections: int
    labelled_mm3: float
    found_mm3: float
    dice: float | None


def labelled_patches(case: Case, classifier: Classifier | None) -> Iterator[LabelledPatch]:
    """None unless the case has labels of components, and other series than the outlined one."""
    labels = _read(case.components) if isinstance(case.components, Path) else case.components
    arteries = [Artery(run.side, Name.CAROTID, run.sections) for run in case.runs if run.side]
    if not (labels and arteries):
        return
    scan = case.scan(contrasts="auto")
    composer = Composer(scan, align(scan, arteries, classifier), NO_EDITS, Settings())
    for artery in arteries if composer.others else ():
        for section in artery.sections:
            patch, _ = composer.patch(artery.side, section)
            if patch.ratios and (masks := _masks(labels, section, patch.points_mm)):
                yield LabelledPatch(patch, _apart(masks, patch.outer), composer.composition(artery.side, section))


def _apart(masks: dict[Component, Array], within: Array) -> dict[Component, Array]:
    """Readers draw a core around its haemorrhage. A pixel goes to the first component that has it."""
    apart = {}
    for component in filter(masks.__contains__, Component):
        apart[component] = masks[component] & within
        within = within & ~masks[component]
    return apart


def score_components(cases: Sequence[Case], classifier: Classifier | None) -> dict[Component, ComponentScore]:
    rows: dict[Component, list[Array]] = {component: [] for component in Component}
    for each in (each for case in cases for each in labelled_patches(case, classifier)):
        section = each.patch.section
        for component, region in (each.found.proposals | each.found.regions).items():
            if (labelled := each.masks.get(component)) is not None:
                found = holds(section, region, each.patch.points_mm)
                counts = np.array([labelled.sum(), found.sum(), (labelled & found).sum()])
                rows[component].append(counts * PIXEL_MM**2 * section.length_mm)
    scores = {}
    for component in filter(rows.get, Component):
        labelled_mm3, found_mm3, both_mm3 = np.sum(rows[component], axis=0).tolist()
        dice = 2 * both_mm3 / (labelled_mm3 + found_mm3) if labelled_mm3 + found_mm3 else None
        scores[component] = ComponentScore(len(rows[component]), labelled_mm3, found_mm3, dice)
    return scores


def _read(path: Path) -> Scan | list[Marking]:
    """A label map, or the outlines in a results.json or truth.json."""
    if is_volume(path):
        labels = read_volume(path)
        if unknown := set(np.unique(labels.voxels).tolist()) - {0, *COMPONENT_VALUES.values()}:
            raise InputError(f"{path} holds the value {min(unknown):g}. docs/plaque.md lists those of the components.")
        return labels
    with refusing_damage(path):
        rows = [row for artery in json.loads(path.read_bytes())["arteries"] for row in artery["sections"]]
        return [
            Marking(Component(name), np.mean(row["lumen_mm"], axis=0), tuple(map(np.array, rings)))
            for row in rows
            for name, rings in row.get("components_mm", {}).items()
        ]


def _masks(labels: Scan | Sequence[Marking], section: Section, points_mm: Array) -> dict[Component, Array]:
    if not isinstance(labels, Scan):
        own = (each for each in labels if is_on(each, section))
        return {each.component: holds(section, region_of(section, *each.rings_mm), points_mm) for each in own}
    if not labels.grid.contains(section.centre_mm):
        return {}
    indices = labels.grid.to_index(points_mm).round().astype(int).clip(0, np.array(labels.voxels.shape) - 1)
    values = labels.voxels[*np.moveaxis(indices, -1, 0)]
    return {
        component: np.isin(values, [value for (_, own), value in COMPONENT_VALUES.items() if own == component])
        for component in Component
    }
