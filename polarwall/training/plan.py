"""What `polarwall train` will do, decided before any training, and without torch."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from polarwall import console
from polarwall.core.errors import InputError
from polarwall.core.folder import Folder
from polarwall.evaluation.labels.case import Case
from polarwall.evaluation.labels.patients import RECORD, Learned, held_out_patients
from polarwall.evaluation.labels.summary import LABELS_PICTURE, amount, describe, labels_picture
from polarwall.evaluation.labels.survey import survey
from polarwall.networks.bundles import DEFINITIONS, NETWORKS, shipped_bundle, weights_path
from polarwall.networks.engine import Networks, load_networks
from polarwall.settings import Device

BUNDLE_FILES = (RECORD, "LICENSE", "configs/*", "models/*", "docs/README.md", "docs/curves.png")
SUMMARY = "data.txt"


@dataclass(frozen=True)
class Choices:
    networks: tuple[str, ...]
    steps: int | None  # None, here and below, leaves it to the configs.
    labelled_share: float | None
    from_nothing: bool


@dataclass(frozen=True, eq=False)
class Plan:
    choices: Choices
    source: Path  # The bundle to start from and to compare with.
    before: Networks  # Its networks.
    learned: Learned  # Whom they know.
    training: tuple[Case, ...]
    held_out: tuple[Case, ...]
    output: Folder
    overwrite: bool

    @property
    def notes(self) -> Path:
        """Beside the bundle, and not in it, since this holds patients' images and the names of their folders."""
        bundle = self.output.path.resolve()
        return bundle.with_name(f"{bundle.name}-training")

    @property
    def work(self) -> Path:
        return self.notes / "unfinished"


def make_plan(
    data: Path, output: Path, bundle: Path | None, choices: Choices, overwrite: bool, say: Callable[[str], object]
) -> Plan:
    folder, source = Folder(output, BUNDLE_FILES), (bundle or shipped_bundle()).resolve()
    folder.check(overwrite)
    before, learned = load_networks(source, Device.CPU), Learned.by(source)
    for path in (source / DEFINITIONS, *(weights_path(source, name) for name in NETWORKS)):
        if not path.is_file():
            raise InputError(f"{path} is missing. Start from a whole bundle, such as `polarwall train` writes.")
    with console.stages() as begin:
        found = survey(data, begin)
    kept = held_out_patients(found.cases, learned)
    training, held_out = (tuple(c for c in found.cases if (c.patient in kept) == out) for out in (False, True))
    plan = Plan(choices, source, before, learned, training, held_out, folder, overwrite)
    summary = f"{describe(found)}\n\n{_split(plan)}"
    notes = Folder(plan.notes, (SUMMARY, LABELS_PICTURE))
    notes.publish({SUMMARY: f"{summary}\n".encode(), LABELS_PICTURE: labels_picture(found)}, lambda: None)
    say(f"{summary}\nA few labels are drawn on their images in {plan.notes / LABELS_PICTURE}\n")
    return plan


def _split(plan: Plan) -> str:
    if plan.held_out:
        names = ", ".join(case.name for case in plan.held_out)
        return f"Training on {amount(plan.training)}. Held out, to test and calibrate the result: {names}."
    return (
        f"Training on {amount(plan.training)}. No patient is held out, so the result cannot be tested: that takes two "
        "patients, one of them new to the starting weights. If different people share an ID, state each case's "
        "`patient` in a labels.yaml."
    )


def claim_work(plan: Plan) -> None:
    """Unfinished work is resumed only for the same labels, split, starting weights and choices."""
    labels = hashlib.sha256()
    for case in (*plan.training, *plan.held_out):
        labels.update(repr((case.marks[0], [(run.side, run.names) for run in case.runs])).encode())
        for section in (section for run in case.runs for section in run.sections):
            labels.update(section.lumen_mm.round(3).tobytes() + section.outer_mm.round(3).tobytes())
    stamp = json.dumps([asdict(plan.choices), plan.before.weights.sha256, len(plan.held_out), labels.hexdigest()])
    path = plan.work / hashlib.sha256(stamp.encode()).hexdigest()
    if not path.exists() and any(plan.work.glob("checkpoints/*.pt")) and not plan.overwrite:
        raise InputError(
            f"{plan.work} holds an unfinished run with other labels or options. "
            "Repeat that run's command to resume it, or discard it with --overwrite."
        )
    if not path.exists():
        shutil.rmtree(plan.work, ignore_errors=True)
        plan.work.mkdir(parents=True)
        path.touch()
