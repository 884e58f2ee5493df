"""The work on one study: leave it, mark it stale, or analyse it."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from polarwall import __version__
from polarwall.analysis import Grade
from polarwall.cohort.outcomes import Failure, Fault, Measured, Outcome, Status
from polarwall.cohort.stamps import STAMP, Input, read_stamp, write_stamp
from polarwall.cohort.study import Study
from polarwall.comparison.filed import filed
from polarwall.core.errors import InputError
from polarwall.networks.engine import load_networks
from polarwall.outputs.checksum import check_unaltered
from polarwall.outputs.destination import ALWAYS, JOURNAL, READS, RESULTS, STUDIES, check_destination, is_corrected
from polarwall.outputs.plain import built
from polarwall.outputs.tables import fingerprint
from polarwall.pipeline import analyze
from polarwall.settings import Settings

SCAN_FACTS = ("series_number", "description", "contrast", "scanner")


@dataclass(frozen=True)
class Recipe:
    """What all studies share. Paths are absolute."""

    output: Path
    settings: Settings
    bundle: Path | None
    weights_sha256: str
    device: str
    overwrite: bool
    version: str = __version__

    def folder(self, study: Study) -> Path:
        return self.output / STUDIES / study.name


def work_on(study: Study, recipe: Recipe) -> Outcome:
    if study.problem:
        return Failure(Fault.REFUSED, study.problem)
    folder, source = recipe.folder(study), _input(study, recipe)
    if not folder.parent.is_dir():
        raise InputError(f"This worker cannot see {recipe.output}. Write to a disk that all workers share.")
    if results := _results_in(folder):
        check_unaltered(results, folder / RESULTS)
        stamp = read_stamp(folder)
        corrected = (folder / JOURNAL).exists() or results["review"]
        if (corrected or not recipe.overwrite) and holds_another_scan(study, recipe, source):
            raise InputError(f"{folder} holds the results of another scan. Move that folder, or choose another output.")
        outdated = _outdated(results, stamp, source, recipe)
        if "input" not in outdated:
            _renew(folder, stamp, source)
        if corrected:
            status = Status.IN_REVIEW if (folder / JOURNAL).exists() else Status.REVIEWED
            measured = _measured(folder, results, Status.STALE if outdated else status, outdated=outdated)
            return replace(measured, input_found="input" not in outdated or _can_read(source))
        if not (outdated or recipe.overwrite) and all((folder / name).is_file() for name in ALWAYS):
            return _measured(folder, results, Status.AUTOMATIC)
    return _analysed(study, recipe, source)


def has_moved(study: Study, recipe: Recipe) -> bool:
    """Whether its folder has results that may have been made from another path. Version 0.1.0 did not say."""
    stamp = read_stamp(recipe.folder(study))
    return "fingerprint" in stamp and _input(study, recipe).place not in stamp.get("places", ())


def holds_another_scan(study: Study, recipe: Recipe, source: Input | None = None) -> bool:
    """A scan may change, or move. If both seem to have happened, it is another study of the same name."""
    if not has_moved(study, recipe):
        return False
    folder, source = recipe.folder(study), source or _input(study, recipe)
    stamp = read_stamp(folder)
    if source.matches(stamp):
        _renew(folder, stamp, source)
        return False
    return fingerprint(source.scan) != stamp["fingerprint"]


def corrected_elsewhere(studies: list[Study], recipe: Recipe) -> dict[str, str]:
    """The names of corrected results that no study has any more, as after a move, by their scans' fingerprints."""
    names = {study.name for study in studies}
    others = (folder for folder in sorted((recipe.output / STUDIES).iterdir()) if folder.name not in names)
    corrected = (folder for folder in others if any(map(is_corrected, [folder, *folder.glob(f"{READS}/*/")])))
    return {found: folder.name for folder in corrected if (found := read_stamp(folder).get("fingerprint"))}


def _input(study: Study, recipe: Recipe) -> Input:
    return Input(study.path, study.known.get("series"), recipe.settings, recipe.output)


def _can_read(source: Input) -> bool:
    with suppress(InputError):
        return bool(source.scan)
    return False


def _renew(folder: Path, stamp: dict[str, Any], source: Input) -> None:
    """Of an input that is unchanged, so that its files are not read again."""
    renewed = stamp | {"places": sorted({source.place, *stamp.get("places", ())}), "listing": source.listing}
    if renewed != stamp:
        write_stamp(folder, renewed)


def _analysed(study: Study, recipe: Recipe, source: Input) -> Measured:
    folder, networks = recipe.folder(study), load_networks(recipe.bundle, recipe.device)
    if (__version__, networks.weights.sha256) != (recipe.version, recipe.weights_sha256):
        raise InputError("This worker has another polarwall, or other weights. Install the same on every machine.")
    check_destination(folder, recipe.overwrite or (folder / STAMP).exists())
    stamp = {"listing": source.listing, "contents": source.contents}  # In this order, a change meanwhile is not missed.
    analysis = analyze(source.scan, settings=recipe.settings, bundle=networks)
    write_stamp(folder, {})  # A run that stops here has claimed the folder, but vouches for nothing in it.
    analysis.save(folder, overwrite=True)
    results = json.loads((folder / RESULTS).read_bytes())
    write_stamp(folder, stamp | {"places": [source.place], "fingerprint": results["scan"]["fingerprint"]})
    return _measured(folder, results, Status.AUTOMATIC, fresh=True)


def _results_in(folder: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        results = json.loads((folder / RESULTS).read_bytes())
        return results if isinstance(results, dict) and "arteries" in results else None
    return None


def _outdated(results: dict[str, Any], stamp: dict[str, Any], source: Input, recipe: Recipe) -> tuple[str, ...]:
    same = {
        "input": False,
        "version": results["version"] == recipe.version,
        "weights": results["weights"]["sha256"] == recipe.weights_sha256,
        "settings": built(Settings, results["settings"]) == recipe.settings,
    }
    with suppress(InputError):
        same["input"] = stamp.get("fingerprint") == results["scan"]["fingerprint"] and source.matches(stamp)
    return tuple(name for name in same if not same[name])


def _measured(
    folder: Path, results: dict[str, Any], status: Status, fresh: bool = False, outdated: tuple[str, ...] = ()
) -> Measured:
    arteries = tuple(_artery_row(each) for each in results["arteries"])
    scan = {name: results["scan"][name] for name in SCAN_FACTS}
    return Measured(
        status,
        fresh,
        outdated,
        scan,
        results["scan"]["fingerprint"],
        tuple(results["warnings"]),
        arteries,
        filed(folder),
        results["version"],
        grades=built(tuple[Grade, ...], (results["review"] or {}).get("grades", [])),
    )


def _artery_row(artery: dict[str, Any]) -> dict[str, Any]:
    return _without(artery, "summary", "plaque", "sections") | artery["summary"] | artery.get("plaque", {})


def _without(values: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}
