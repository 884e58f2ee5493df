"""What `polarwall evaluate` prints and writes."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from polarwall import __version__
from polarwall.core.components import Component
from polarwall.core.folder import Folder
from polarwall.evaluation import plots
from polarwall.evaluation.cohort import Outcome, pooled
from polarwall.evaluation.components import ComponentScore
from polarwall.evaluation.labels.summary import LABELS_PICTURE, aligned, describe, labels_picture
from polarwall.evaluation.labels.survey import Survey
from polarwall.evaluation.metrics import SIMILAR_WITHIN_MM
from polarwall.evaluation.scored import Mode
from polarwall.evaluation.statistics import LEVEL, Estimate, columns_of, estimates
from polarwall.measurement.weights import Weights
from polarwall.outputs.spreadsheet import csv_of

WORST = {mode: f"worst-{mode.replace(' ', '-')}.png" for mode in Mode}
SUSPECT_DICE = 0.5
FILES = ("metrics.json", "scores.csv", "summary.txt", "bland-altman.png", LABELS_PICTURE, *WORST.values())
TITLES = {
    "wall_dice": "Wall Dice",
    "median_wall_dice": "Wall Dice, median",
    "lumen_dice": "Lumen Dice",
    "outer_dice": "Outer Dice",
    "lumen_similarity": f"Lumen similarity, {SIMILAR_WITHIN_MM} mm",
    "outer_similarity": f"Outer similarity, {SIMILAR_WITHIN_MM} mm",
    "challenge_score": "Challenge score",
    "missed": "Missed, share",
    "false_centre": "False centres, share",
    "centre_distance_mm": "Centre distance, mm",
    **{
        f"{name}_{statistic.lower()}": f"{title}: {statistic}"
        for name, title in plots.TITLES.items()
        for statistic in ("MAD", "ICC")
    },
    "lumen_consistency_spearman": "Lumen consistency with Dice",
    "wall_consistency_spearman": "Wall consistency with Dice",
    "uncertainty_spearman": "Uncertainty with Dice",
}

Figures = dict[Mode, dict[str, Estimate]]


@dataclass(frozen=True, eq=False)
class Evaluation:
    survey: Survey
    outcomes: Sequence[Outcome]
    weights: Weights
    known: set[int]  # The patients that the weights were trained on.
    figures: Figures
    without_known: Figures | None  # If some patients are known, and some are not.
    components: dict[Component, ComponentScore] = field(default_factory=dict)

    @staticmethod
    def of(survey: Survey, outcomes: Sequence[Outcome], weights: Weights, known: set[int]) -> "Evaluation":
        new = [outcome for outcome in outcomes if outcome.case.patient not in known]
        return Evaluation(
            survey, outcomes, weights, known, _figures(outcomes), _figures(new) if known and new else None
        )


def _figures(outcomes: Sequence[Outcome]) -> Figures:
    return {mode: estimates(pooled(outcomes, mode)) for mode in Mode}


def destination(path: Path) -> Folder:
    return Folder(path, FILES)


def written(estimate: Estimate, form: str = ".3f") -> str:
    interval = "" if estimate.low is None else f" ({estimate.low:{form}} to {estimate.high:{form}})"
    return "-" if estimate.value is None else f"{estimate.value:{form}}{interval}"


def table(evaluation: Evaluation) -> str:
    rows = [[title, *(written(evaluation.figures[mode][name]) for mode in Mode)] for name, title in TITLES.items()]
    return "\n\n".join([aligned([["", *(mode.capitalize() for mode in Mode)], *rows]), *_remarks(evaluation)])


def _remarks(evaluation: Evaluation) -> Iterator[str]:
    count = evaluation.survey.patient_count
    if count > 1:
        few = " So few give intervals that are too narrow." if count < 10 else ""
        yield f"In brackets: {LEVEL:.0%} confidence intervals, from resampling {count} patients.{few}"
    else:
        yield "One patient gives no confidence intervals."
    for name, score in evaluation.components.items():
        volumes = f"{score.found_mm3:.0f} mm3 found and {score.labelled_mm3:.0f} labelled in {score.sections} sections"
        yield (
            f"{name.capitalize()}, in the labelled contours: "
            + ("" if score.dice is None else f"Dice {score.dice:.2f}, ")
            + volumes
        )
    for outcome in evaluation.outcomes:
        if outcome.refusal:
            yield f"Automatic analysis missed all of {outcome.case.name}: {outcome.refusal}"
        dice = estimates(pooled([outcome], Mode.TRUE_CENTRES))["wall_dice"].value
        if dice is not None and dice < SUSPECT_DICE:
            yield f"Warning: {outcome.case.name} has wall Dice {dice:.2f} with true centres. Are its labels in place?"
    if names := [each.case.name for each in evaluation.outcomes if each.case.patient in evaluation.known]:
        yield f"Warning: these weights were trained on the patients of {', '.join(names)}, whose scores are optimistic."
    if others := evaluation.without_known:
        yield "Wall Dice without them: " + "; ".join(f"{mode} {written(others[mode]['wall_dice'])}" for mode in Mode)


def contents(evaluation: Evaluation) -> dict[str, bytes]:
    """Under FILES."""
    summary = f"{describe(evaluation.survey)}\n\n{table(evaluation)}\n"
    texts = _metrics(evaluation).encode(), _scores(evaluation), summary.encode()
    pictures = plots.bland_altman(evaluation.outcomes), labels_picture(evaluation.survey)
    worst = (plots.worst(evaluation.outcomes, mode) for mode in WORST)
    return dict(zip(FILES, [*texts, *pictures, *worst], strict=True))


def _metrics(evaluation: Evaluation) -> str:
    cases = [
        {
            "case": each.case.name,
            "format": each.case.format,
            "patient": each.case.patient,
            "sections": each.case.section_count,
            "trained_on": each.case.patient in evaluation.known,
            "wall_dice": {mode: columns_of(each.sections[mode])["wall_dice"].mean() for mode in Mode},
            "refusal": each.refusal,
            "notes": each.case.notes,
        }
        for each in evaluation.outcomes
    ]
    metrics = {
        "version": __version__,
        "weights": {"sha256": evaluation.weights.sha256, "trained_on": evaluation.weights.trained_on},
        "patients": evaluation.survey.patient_count,
        "figures": evaluation.figures,
        "figures_without_patients_trained_on": evaluation.without_known,
        "components": evaluation.components,
        "cases": cases,
        "unusable": evaluation.survey.unusable,
    }
    return json.dumps(metrics, default=asdict, indent=1, allow_nan=False) + "\n"


def _scores(evaluation: Evaluation) -> bytes:
    """A case is written as a path, so that a spreadsheet takes no name for a number, a date or a formula."""
    rows = [
        {"case": f"./{outcome.case.name}", "patient": each.patient, "trained_on": int(each.patient in evaluation.known)}
        | {"mode": mode, "side": each.side, "artery": each.name}
        | dict(zip(("x_mm", "y_mm", "z_mm"), each.pair.label.centre_mm.round(4), strict=True))
        | {name: "" if math.isnan(value) else round(value, 4) for name, value in each.scores.items()}
        for outcome in evaluation.outcomes
        for mode in Mode
        for each in outcome.sections[mode]
    ]
    return csv_of(rows)
