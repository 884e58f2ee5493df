"""Two visits of one patient, compared along each artery. docs/compare.md describes the method and the files."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from polarwall.comparison.changes import Comparison, compare_arteries
from polarwall.comparison.components import component_changes
from polarwall.comparison.fitness import check_comparable, warnings_about
from polarwall.comparison.page import comparison_html
from polarwall.comparison.writing import changes_csv
from polarwall.core.folder import Folder
from polarwall.outputs.saved import Saved, read_results
from polarwall.outputs.straightened import read_images

PAGE, TABLE = "comparison.html", "changes.csv"
Place = str | PathLike[str]


def compare(baseline: Place, follow_up: Place, output: Place, *, overwrite: bool = False) -> Comparison:
    """The visits are folders of results. Writes the page and the table into `output`, whole or not at all."""
    folder = Folder(Path(output), (TABLE, PAGE))
    folder.check(overwrite)
    before, after = read_results(baseline), read_results(follow_up)
    comparison = compared(before, after, Path(baseline), Path(follow_up))
    files = {TABLE: changes_csv(comparison), PAGE: comparison_html(comparison, before, after).encode()}
    folder.publish(files, lambda: folder.check(overwrite))
    return comparison


def compared(before: Saved, after: Saved, *paths: Path) -> Comparison:
    """`paths` are where the two were read from."""
    check_comparable(before, after)
    folders = [path if path.is_dir() else path.parent for path in paths]
    first, second = map(read_images, folders, (before.arteries, after.arteries))
    is_one_scan = before.scan.fingerprint == after.scan.fingerprint  # Then only the outlines can differ.
    images = first | second if first and second and not is_one_scan else None
    comparison = compare_arteries(before.arteries, after.arteries, before.weights.calibration, images)
    components = {stretch: component_changes(stretch, before, after) for stretch in comparison.stretches}
    return replace(comparison, components=components).warning_of(*warnings_about(before, after, *folders))
