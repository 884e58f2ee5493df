import numpy as np
import pytest
from studies import analysis_of, neck_scan

from polarwall import InputError
from polarwall.reading.centres import MAX_CENTRES, read_centres

CLEAN = "side,artery,x_mm,y_mm,z_mm\nleft,CCA,21.5,-3.125,0\nright,ICA,-20,4.25,1\nleft,CCA,21.75,-3,2\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = [("left", ("CCA", "CCA"), [[21.5, -3.125, 0], [21.75, -3, 2]]), ("right", ("ICA",), [[-20, 4.25, 1]])]
SAVED_AS = {
    "clean": CLEAN,
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": "\n".join('"' + line.replace(";", '","') + '"' for line in SEMICOLONS.splitlines()),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows lines": CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": "\n" + SEMICOLONS.replace("\n", "\n;;;;\n\n"),
    "title": "sep=;\nCentres by side, visit 1;;;;\n\n" + SEMICOLONS,
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "typed by hand": CLEAN.replace("x_mm", "X (mm)").replace("left", "L").replace("-", "−"),
    "two files joined": CLEAN.replace("right", "side,artery,x_mm,y_mm,z_mm\nright"),
    "notes": CLEAN.replace("z_mm", "z_mm,note").replace(",0\n", ',0,"two\nlines, quoted"\n'),
}


def centres(tmp_path, text, encoding="utf-8"):
    (tmp_path / "centres.csv").write_bytes(text.encode(encoding))
    return [(line.side, line.names, line.points_mm.tolist()) for line in read_centres(tmp_path / "centres.csv")]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_spreadsheets_save_it_gives_the_same_centres(tmp_path, form):
    assert centres(tmp_path, SAVED_AS[form]) == EXPECTED


def test_a_title_in_a_windows_encoding_does_no_harm(tmp_path):
    assert centres(tmp_path, "Gefäße\n" + CLEAN, "cp1252") == EXPECTED


def test_without_an_artery_column_the_name_is_carotid(tmp_path):
    assert centres(tmp_path, "z_mm,y_mm,x_mm,side\n3,2,1,right") == [("right", ("carotid",), [[1, 2, 3]])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("21.5", "21,5"), "Line 2 .* more cells than the header"),
        (CLEAN.replace("z_mm", "z_mm,note").replace("21.5", "21,5").replace(",0\n", ",0,\n"), "Line 2 .* more cells"),
        (SEMICOLONS.replace("21,5", "1.021,5"), "Line 2 .* '1.021,5' for x_mm"),
        (CLEAN.replace(",2\n", ',"1,002"\n'), "Line 4 .* mixes decimal points with commas"),
        (CLEAN.replace("4.25", "nan"), "Line 3 .* 'nan' for y_mm"),
        (CLEAN.replace("4.25", "4250000"), "Line 3 .* millimetres"),
        (CLEAN.replace(",2\n", "\n"), "Line 4 .* '' for z_mm"),
        (CLEAN.replace("right", ""), "Line 3 .* for side. Write one of: left, right"),
        (CLEAN.replace("ICA", "vertebral"), "Line 3 .* for artery"),
        (CLEAN.replace("x_mm", "x"), "no header with the columns side, x_mm"),
        (CLEAN.replace("artery", "X_mm"), "two columns named x_mm"),
        (CLEAN + "left,CCA,21.75,-3,2", "Line 5 .* repeats"),
        (CLEAN.splitlines()[0], "no centres"),
        ("", "no header"),
        pytest.param(CLEAN + "".join(f"left,ICA,0,0,{z / 10}\n" for z in range(MAX_CENTRES)), "limit", id="many"),
        pytest.param(" " * 6_000_000, "limit", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        centres(tmp_path, text)


def test_what_is_not_a_utf8_file_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match="save as CSV UTF-8"):
        centres(tmp_path, CLEAN, "utf-16")
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot open"):
            read_centres(path)


def test_sections_csv_is_a_centres_file(tmp_path):
    analysis = analysis_of(neck_scan())
    analysis.save(tmp_path)
    for line, artery in zip(read_centres(tmp_path / "sections.csv"), analysis.arteries, strict=True):
        assert (line.side, set(line.names)) == (artery.side, {artery.name})
        assert line.points_mm == pytest.approx(np.array([section.centre_mm for section in artery.sections]), abs=1e-4)
        assert (line.scores == 1).all()
