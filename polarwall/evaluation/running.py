"""`polarwall evaluate`, as one call."""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from polarwall.evaluation import cohort, report
from polarwall.evaluation.components import score_components
from polarwall.evaluation.labels.patients import Learned
from polarwall.evaluation.labels.survey import survey
from polarwall.networks.engine import load_networks
from polarwall.settings import Device


def evaluate(
    data: str | PathLike[str],
    output: str | PathLike[str],
    *,
    bundle: str | PathLike[str] | None = None,
    device: str = Device.AUTO,
    overwrite: bool = False,
    progress: Callable[[str], object] = lambda stage: None,
) -> report.Evaluation:
    """Score the networks against the labelled cases in `data`, and write the scores into `output`."""
    folder = report.destination(Path(output))
    folder.check(overwrite)
    networks = load_networks(bundle, device)
    learned = Learned.by(None if bundle is None else Path(bundle))
    found = survey(Path(data), progress)
    outcomes = cohort.evaluate(found.cases, networks, progress)
    progress("Resampling the patients")
    evaluation = report.Evaluation.of(found, outcomes, networks.weights, learned.patients_among(found.cases))
    progress("Scoring the plaque's components")
    evaluation = replace(evaluation, components=score_components(found.cases, networks.components))
    folder.publish(report.contents(evaluation), lambda: folder.check(overwrite))
    return evaluation
