"""A manifest's dates and names, as people type them and spreadsheets save them."""

import csv
from datetime import date, timedelta

import numpy as np
import pytest

from polarwall import InputError
from polarwall.cohort.manifest import listed_studies


def days(folder, cells, column="date"):
    with (folder / "list.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", column), *enumerate(cells)])
    return [study.day for study in listed_studies(folder / "list.csv")]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-09-03", "2024/9/3", "20240903", "20240903.0", "2024-09-03T10:15:00Z", "2024-09-03 00:00:00"),
        *("03.09.2024", "3. 9. 2024", "45538", "45538.43", "'2024-09-03", "2024. 9. 3."),
        *("3-Sep-24", "03SEP2024", "3rd September 2024", "Sept 3, 2024", "Tuesday, September 3, 2024 10:15 AM"),
    ],
)
def test_a_date_that_names_one_day_is_read(tmp_path, text):
    assert days(tmp_path, [text, "NA"]) == [date(2024, 9, 3), None]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d-%m-%Y %H:%M", "%d %b %Y"])
def test_a_columns_order_follows_from_the_dates_that_show_it(tmp_path, form):
    expected = [date(2019, 1, 1) + timedelta(int(each)) for each in np.random.default_rng(0).integers(0, 2000, 40)]
    assert days(tmp_path, [day.strftime(form) for day in expected]) == expected


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["2024-01-05", "01/03/2024"], "Line 3 of .* may be 2024-01-03 or 2024-03-01"),
        (["13/01/24"], "Line 2 of .* may be 2013-01-24 or 2024-01-13"),
        (["25/03/2024", "03/25/2025"], "Line 3 of .* another order"),
        (["2024-01-05", "2024-02-30"], "Line 3 of .* no single day"),
        *(([text], "Line 2 of .* no single day") for text in ("2024", "2024-03", "Mar-24", "soon", "########")),
    ],
)
def test_any_other_date_is_refused_by_its_line(tmp_path, cells, words):
    with pytest.raises(InputError, match=words):
        days(tmp_path, cells)


def test_a_visit_may_be_named_by_its_date(tmp_path):
    visits = ["25/03/2024", "01/04/2025", "2024", "45538", "1.1.10", "month 24"]
    assert days(tmp_path, visits, "visit") == [date(2024, 3, 25), date(2025, 4, 1), None, None, None, None]


def test_names_that_look_alike_are_one_subject(tmp_path):
    names = ["Zo\xeb 1", "Zoe\u0308 1", "\uff3ao\xeb\u3000\uff11", "Zo\xeb  1\x00"]
    (tmp_path / "list.csv").write_text("path,subject\n" + "".join(f"a,{name}\n" for name in names), "utf-8")
    assert {study.known["subject"] for study in listed_studies(tmp_path / "list.csv")} == {names[0]}
