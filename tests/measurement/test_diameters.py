"""The diameters of a stenosis allow for the error of their contours."""

import numpy as np
import pytest
from rings import ellipse, forked, ring, section, summaries

from polarwall.core.artery import Verdict


def stenosis_percent(half_widths_mm, **throat):
    """Of an artery 5 mm wide, whose throat is that ellipse."""
    narrow = section(ellipse(*half_widths_mm), ellipse(3.5), height=8.5, **throat)
    sections = [narrow if height == 8.5 else ring(2.5, height=height) for height in np.arange(-20.5, 40)]
    return summaries(forked(sections))[1].stenosis_percent


def test_a_round_throat_that_error_has_made_oval_is_not_read_narrower():
    errors_mm = np.random.default_rng(0).normal(0, 0.12, 40)
    allowed, raw = (
        np.mean([stenosis_percent((1 + error, 1 - error), lumen_sd_mm=sd_mm) for error in errors_mm])
        for sd_mm in (0.12, 0)
    )
    assert raw == pytest.approx(60 + 40 * np.abs(errors_mm).mean(), abs=0.05)
    assert allowed == pytest.approx(60, abs=1.5)


def test_a_slit_keeps_its_least_width():
    assert stenosis_percent((2.4, 0.5), lumen_sd_mm=0.12) == pytest.approx(80, abs=0.7)


def test_a_readers_contour_is_taken_as_drawn():
    assert stenosis_percent((1.1, 0.9), lumen_sd_mm=0.12, verdict=Verdict.EDITED) == pytest.approx(64, abs=0.05)
