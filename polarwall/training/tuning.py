"""Carries out `polarwall train`: records, the bundle's training configs, export, calibration and the comparison."""

import logging
import shutil
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from monai.bundle import ConfigWorkflow

from polarwall import console
from polarwall.core.artery import Section
from polarwall.core.contrasts import COMPONENTS_FILE
from polarwall.core.errors import InputError
from polarwall.evaluation.cohort import Outcome, evaluate, pooled
from polarwall.evaluation.labels.summary import amount, counted
from polarwall.evaluation.scored import Mode
from polarwall.measurement.calibration import CALIBRATION_FILE, save_calibration
from polarwall.measurement.fitting import fit_calibration
from polarwall.networks.bundles import definitions_of, shipped_bundle, weights_path
from polarwall.networks.engine import load_networks
from polarwall.pipeline import prepare
from polarwall.settings import Device
from polarwall.training import card, convention, records
from polarwall.training.cache import LabelledCache, save_whole
from polarwall.training.change import Change, change_between
from polarwall.training.components import encoded, tuned
from polarwall.training.export import export
from polarwall.training.plan import Plan, claim_work

Stage = Callable[[str], object]
NO_RECORDS = {
    "sections": "No label can teach the polar network: each is too large, or does not enclose its lumen's middle.",
    "slab": "No label can teach the networks that find arteries. State each label's side, or train only `polar`.",
}


def carry_out(plan: Plan, say: Stage) -> None:
    try:
        claim_work(plan)
        with console.stages() as begin:
            _write_records(plan, begin)
        budgets = [_train(plan, name, say) for name in plan.choices.networks]
        with console.stages() as begin:
            begin("Exporting")
            (plan.work / CALIBRATION_FILE).unlink(missing_ok=True)  # A stopped run's, which would be fitted twice.
            export(plan.work, card.trained_on(plan), list(plan.before.rotations), source=plan.source)
            begin("Learning the plaque's components")
            if classifier := tuned(plan.training, None if plan.choices.from_nothing else plan.before.components):
                (plan.work / COMPONENTS_FILE).write_bytes(encoded(classifier))
            change = _test_and_calibrate(plan, begin)
        plan.output.publish(card.bundle_contents(plan, budgets, change), lambda: plan.output.check(plan.overwrite))
        shutil.copytree(plan.work / "curves", plan.notes / "curves", dirs_exist_ok=True)
    except OSError as error:
        remedy = "Free some space, then repeat the command to resume."
        raise InputError(f"Cannot write to {plan.work}: {error.strerror or error}. {remedy}") from error
    shutil.rmtree(plan.work, ignore_errors=True)
    say(
        f"\n{change.as_text(plan.choices.networks) if change else card.UNTESTED}\n\nThe bundle is in {plan.output.path}"
    )


def _write_records(plan: Plan, begin: Stage) -> None:
    """Under the names of the simulated records of the same kind, which is where train.yaml looks."""
    makers = {records.sections if name == "polar" else records.slab for name in plan.choices.networks}
    cases = [("training", case) for case in plan.training] + [("held-out", case) for case in plan.held_out]
    for number, (split, case) in enumerate(cases, 1):
        begin(f"Cutting examples from case {number} of {len(cases)}")
        paths = {make: plan.work / "labelled" / split / make.__name__ / f"{number}.npy" for make in makers}
        if not all(path.exists() for path in paths.values()):
            scan = prepare(case.scan())
            for make, path in paths.items():
                if len(made := make(case.runs, scan)):
                    save_whole(path, partial(np.save, arr=made))
    for make in makers:
        if not any(plan.work.glob(f"labelled/training/{make.__name__}/*.npy")):
            raise InputError(NO_RECORDS[make.__name__])


def _train(plan: Plan, name: str, say: Stage) -> card.Budget:
    choices, shipped = plan.choices, shipped_bundle() / "configs"
    configs = [shipped / "train.yaml", *([] if choices.from_nothing else [shipped / "fine_tune.yaml"])]
    options: dict[str, Any] = {
        "name": name,
        "output_dir": str(plan.work),
        "labelled_dir": str(plan.work / "labelled"),
        "start_from": None if choices.from_nothing else str(weights_path(plan.source, name)),
        "steps": choices.steps,
        "labelled_share": choices.labelled_share,
        "offsets_mm": _offsets_mm(plan) if name == "polar" else None,
        "necks": 0 if choices.labelled_share == 1 else None,
    }
    files = [str(path) for path in configs]
    given = {option: value for option, value in options.items() if value is not None}
    logging.getLogger(ConfigWorkflow.__module__).setLevel(logging.WARNING)
    with warnings.catch_warnings(action="ignore"):  # About keys of the metadata, which training does not use.
        workflow = ConfigWorkflow(files, **given, **definitions_of(plan.source))
    keys = ("steps", "batch_size", "labelled_share", "necks", "offsets_mm")
    budget = card.Budget(name, *map(workflow.parser.get_parsed_content, keys))
    say(f"Training the {name} network for {counted(budget.steps, 'step')}. If stopped, the same command resumes it.")
    workflow.initialize()
    try:
        workflow.run()
    finally:
        workflow.finalize()
    return budget


def _offsets_mm(plan: Plan) -> list[float]:
    cache = LabelledCache(plan.work / "labelled" / "training" / records.sections.__name__)
    return convention.offsets_mm(cache.shards, load_networks(device=Device.CPU).polar)


def _test_and_calibrate(plan: Plan, begin: Stage) -> Change | None:
    if not plan.held_out:
        return None
    before = evaluate(plan.held_out, plan.before, begin)
    networks = load_networks(plan.work, Device.CPU)
    after = evaluate(plan.held_out, networks, begin)
    change = change_between(before, after)
    sentence = f"The intervals were calibrated on {amount(plan.held_out)} that training did not see."
    sentence += f" On those: {change.verdict}" if change.is_worse else ""  # So that every result says so.
    save_calibration(fit_calibration(_pairs_by_patient(after), networks.weights.calibration, sentence), plan.work)
    return change


def _pairs_by_patient(outcomes: Sequence[Outcome]) -> list[list[tuple[Section, Section]]]:
    """From automatic analysis, whose errors the intervals are for."""
    patients: dict[int, list[tuple[Section, Section]]] = {}
    for each in pooled(outcomes, Mode.AUTOMATIC):
        if found := each.pair.found:  # Few labels know where the bifurcation is, so they take the found positions.
            label = replace(each.pair.label, position_mm=found.position_mm, length_mm=found.length_mm)
            patients.setdefault(each.patient, []).append((found, label))
    return list(patients.values())
