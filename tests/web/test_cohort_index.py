"""The index page of a cohort with long paths and many warnings."""

from pathlib import Path

import pytest
from browsing import crowded, opened
from runs import require
from studies import WEIGHTS

from polarwall.cohort.outcomes import Failure, Fault, Measured, Status
from polarwall.cohort.results import Cohort
from polarwall.cohort.study import Study, named
from polarwall.measurement.stenosis import MissingReason
from polarwall.web import render

require("playwright")
from playwright.sync_api import expect  # noqa: E402

PATH = "archive/trial_imaging/site_04_university_hospital/carotid_wall_mri_export_2031/subject_{}/visit_{}/DICOM"
WARNING = "No left internal carotid was found beyond 12 mm: occlusion, or slow flow that hides it."
HEALTHY = {"length_mm": 30, "marked_length_mm": 0, "max_thickness_mm": 1.2, "stenosis_percent": 2, "uncertainty": 0.1}
UNSEEN = HEALTHY | {"unseen_length_mm": 20, "stenosis_percent": None, "stenosis_blank_reason": MissingReason.GAP}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """Each left ICA is partly unseen. The second study's has a lower bound, and the last study failed."""
    studies = []
    for subject in ("S-0001", "S-0002", "S-0003", "S-0004"):
        path = PATH.format(subject, "baseline")
        cells = {"path": path, "subject": subject, "visit": "baseline", "date": "2031-02-03", "arm": "placebo"}
        studies.append(Study(Path(path), path, cells))
    outcomes = []
    for bound in (None, 71.5, None):
        left = [{"artery": "CCA"} | HEALTHY | {"stenosis_percent": None}, {"artery": "ICA"} | UNSEEN]
        left[1]["stenosis_at_least_percent"] = bound
        arteries = ({"side": "right", "artery": "ICA"} | HEALTHY, *({"side": "left"} | each for each in left))
        outcomes.append(Measured(Status.AUTOMATIC, True, (), {}, "", (WARNING,) * 2, arteries, None, "0"))
    outcomes.append(Failure(Fault.REFUSED, f"Cannot open {PATH}."))
    cohort, folder = Cohort(list(zip(named(studies, Path()), outcomes, strict=True))), tmp_path_factory.mktemp("index")
    values = {"titles": list(cells), "weights": WEIGHTS, "folder": "studies", "tables": ["arteries.csv"]}
    page = render("cohort/assets/index.html", cohort=cohort, visits=cohort.measured, **values)
    (folder / "index.html").write_text(page, encoding="utf-8")
    return (folder / "index.html").as_uri()


def test_long_paths_leave_it_readable_and_each_side_has_its_stenosis(browser, index):
    with opened(browser, index, viewport={"width": 1280, "height": 720}) as page:
        assert max(row.bounding_box()["height"] for row in page.locator("tbody tr").all()) < 120
        assert not crowded(page, "th, td")
        rows = [row.locator("td").all_inner_texts()[-5:] for row in page.locator("#studies tbody tr").all()]
    assert rows[0] == ["19%", "90", "1.2", "2", "not measured"]  # 20 mm of 110 are unseen.
    assert rows[1][-2:] == ["2", "≥ 71"]


def test_the_filter_is_still_there_on_the_way_back(browser, index):
    with opened(browser, index, ["about:blank"]) as page:
        page.fill("input", "s-0002")
        page.goto("about:blank")
        page.go_back()
        expect(page.locator("input")).to_have_value("s-0002")
        expect(page.locator("tbody tr:visible")).to_have_count(1)
