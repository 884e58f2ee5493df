"""What a trained bundle says of itself. It names no case and shows no image, so it can be passed on."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from polarwall import __version__
from polarwall.core.folder import Folder
from polarwall.evaluation.labels.case import Format
from polarwall.evaluation.labels.patients import RECORD, Learned
from polarwall.evaluation.labels.pictures import png
from polarwall.evaluation.labels.summary import amount
from polarwall.networks.bundles import NETWORKS
from polarwall.networks.engine import load_networks
from polarwall.settings import Device
from polarwall.training.change import Change
from polarwall.training.plan import BUNDLE_FILES, Plan
from polarwall.training.progress import curve_path

UNTESTED = "No patient was held out, so nothing shows whether the new weights are better or worse."
OFFSETS = "\nTo match the labels, simulated lumens were moved {:+.2f} mm outwards, and outer boundaries {:+.2f} mm.\n"
METADATA = "configs/metadata.json"
CARD = """\
# Model card: polarwall, trained on a site's labels

Four networks that find the carotid arteries in black-blood MRI and outline their lumen and wall. They are for research
only. Give this folder to `polarwall analyze --bundle`, or to the Deploy application's `--model`.

## Data

{trained_on} The labels' formats: {formats}.

{calibrated_on}

## Training

By polarwall {version}, from the bundle whose weights have the hash `{source}`. Unchanged from it: {unchanged}.

{budgets}
{offsets}
![The loss at each step](curves.png)

## Results

{results}

## Limits

- These weights follow this site's readers and scanners. Run `polarwall evaluate` before using them elsewhere.
- A few held-out patients give only a rough figure, and intervals that are too narrow.
- `{record}` holds a salted digest of each scan and patient ID that was trained on, so that `polarwall evaluate` can
  point them out. Someone who knows an ID and birth date can test for it. The bundle works without that file.
"""


@dataclass(frozen=True)
class Budget:
    network: str
    steps: int
    batch_size: int
    labelled_share: float
    necks: int
    offsets_mm: list[float] | None


def trained_on(plan: Plan) -> str:
    """For readers of the results."""
    choices = plan.choices
    which = f"{', '.join(choices.networks)} {'network was' if len(choices.networks) == 1 else 'networks were'}"
    labels = "simulated" if {case.format for case in plan.training} == {Format.SIMULATED} else "a site's"
    mixed = "" if choices.labelled_share == 1 else ", mixed with simulated necks"
    how = "trained from nothing" if choices.from_nothing else "fine-tuned"
    earlier = "" if _is_all_new(plan) else f" Before that: {plan.before.weights.trained_on}"
    return f"The {which} {how} on {labels} labels ({amount(plan.training)}){mixed}.{earlier}"


def _is_all_new(plan: Plan) -> bool:
    return plan.choices.from_nothing and len(plan.choices.networks) == len(NETWORKS)


def bundle_contents(plan: Plan, budgets: Sequence[Budget], change: Change | None) -> dict[str, bytes]:
    exported = Folder(plan.work, BUNDLE_FILES).files()
    contents = {path.relative_to(plan.work).as_posix(): path.read_bytes() for path in exported}
    record = {
        "version": __version__,
        "started_from": plan.before.weights.sha256,
        "budgets": budgets,
        "held_out": change,
        "verdict": change.verdict if change else UNTESTED,
        "learned_from": (Learned() if _is_all_new(plan) else plan.learned).adding(plan.training),
    }
    metadata = json.loads(contents.get(METADATA, "{}")) | {"data_source": trained_on(plan)}
    texts = {
        name: json.dumps(each, default=asdict, indent=2) + "\n"
        for name, each in ((RECORD, record), (METADATA, metadata))
    }
    texts["docs/README.md"] = _card(plan, budgets, change)
    curves = _curves(plan.work, plan.choices.networks)
    return contents | {name: text.encode() for name, text in texts.items()} | {"docs/curves.png": curves}


def _card(plan: Plan, budgets: Sequence[Budget], change: Change | None) -> str:
    rows = [
        [each.network, f"{each.steps:,} × {each.batch_size}", f"{each.labelled_share:.0%}", f"{each.necks:,}"]
        for each in budgets
    ]
    return CARD.format(
        trained_on=trained_on(plan),
        formats=", ".join(sorted({case.format for case in plan.training})),
        calibrated_on=load_networks(plan.work, Device.CPU).weights.calibration.calibrated_on,
        version=__version__,
        source=plan.before.weights.sha256,
        unchanged=", ".join(name for name in NETWORKS if name not in plan.choices.networks) or "none",
        budgets=_markdown([["Network", "Steps × batch", "Labelled share", "Simulated necks"], *rows]),
        offsets="".join(OFFSETS.format(*each.offsets_mm) for each in budgets if each.offsets_mm and each.necks),
        results=f"**{change.verdict}** Held out: {change.tested_on}.\n\n{_markdown(change.cells())}"
        if change
        else UNTESTED,
        record=RECORD,
    )


def _markdown(rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]))


def _curves(folder: Path, networks: Sequence[str]) -> bytes:
    figure = Figure((4.5 * len(networks), 3.5), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(networks), squeeze=False)[0], networks, strict=True):
        curve = np.genfromtxt(curve_path(folder, name), delimiter=",", names=True)
        axes.plot(curve["step"], curve["loss"], ".-", label="Training")
        axes.plot(curve["step"], curve["held_out_loss"], ".-", label="Held-out patients")
        axes.set(title=name, xlabel="Step", ylabel="Loss")
        axes.legend()
    return png(figure)
