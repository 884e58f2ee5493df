import re
from pathlib import Path

import pytest

from polarwall import InputError
from polarwall.settings import Dimensions, Plane, SeriesRule, Settings, Weighting, load_settings

TEXT = """# Our site
plane: acquired
review_above: 0.25
series:
  description: 010
  weighting: T2
  dimensions: 3D
  post_contrast: false
"""
EXPECTED = Settings(Plane.ACQUIRED, 0.25, series=SeriesRule("010", Weighting.T2, Dimensions.THREE, False))


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "site.yaml").write_bytes(text.encode(encoding))
    return load_settings(tmp_path / "site.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", [TEXT, TEXT.upper(), TEXT.replace("\n", "\r\n"), TEXT.replace("0.25", "25e-2").replace("false", "no")]
)
def test_settings_are_read_as_editors_save_them(tmp_path, text, encoding):
    assert load(tmp_path, text, encoding) == EXPECTED


@pytest.mark.parametrize("text", ["", "# Nothing yet\n", "---\n", "series:\nplane:\n"])
def test_what_is_left_out_keeps_its_default(tmp_path, text):
    assert load(tmp_path, text) == Settings()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("plain: normal", "Line 1 .* no setting 'plain' .* plane, review_above"),
        ("series:\n  weight: T1", "Line 2 .* no setting 'weight' .* weighting"),
        ("plane: axial", "'axial'. Write one of: normal, acquired"),
        ("review_above: 0,3", "'0,3'. Write a number"),
        ("review_above: -1", "Write a number"),
        ("review_above: 25", "Line 1 .* review_above is 25, .* up to 1"),
        ("plaque_above_mm: 1500", "up to 20"),
        ("review_above: nan", "Write a number"),
        ("review_above: [1]", "single value"),
        ("series:\n  post_contrast: maybe", "true, yes, false, no"),
        ("plane: normal\nplane: acquired", "Line 2 .* set twice"),
        ("series: 5", "expected `name: value`"),
        ("plane = normal", "expected `name: value`"),
        ("series:\n\tweighting: T1", "Line 2 .* not valid YAML"),
        ("plane:\u00a0normal\nwindow_mm: 5", "non-breaking spaces"),
        ("series:\n  description: *T1*", "quote text"),
        pytest.param("[" * 50_000, "not valid YAML", id="deep"),
        pytest.param("#" * 200_000, "limit", id="large"),
    ],
)
def test_bad_settings_are_refused_with_their_line_and_remedy(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, text)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Cannot open .*absent\.yaml"):
        load_settings(tmp_path / "absent.yaml")


def test_the_documented_example_loads(tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert load(tmp_path, re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]).series.weighting == Weighting.T1
