"""Cells with spaces, months and money, as spreadsheets and loggers save them."""

import pandas as pd
import pyarrow as pa
import pytest

from nblab.data.reading import delimited
from nblab.data.reading.date_parsing import month_or_day, parse_months

SPACED = [
    "3/{}/2024 1:05:00 PM",
    "3/{}/2024 1:05",
    "{} Jan 2024",
    "{} kg",
    "Ann Lee {}",
    "{} 5th Avenue",
]
LIKE_SEVERAL_NUMBERS = ["Flat {} 12 High Street", "020 7946 09{}", "Mon Jan {} 13:05:00 2024"]


@pytest.fixture(autouse=True, params=["csv", "arrow"])
def either_parser(request, monkeypatch):
    if request.param == "arrow":
        monkeypatch.setattr(delimited, "LARGE", 0)


def rows(form, separator):
    return "".join(f"{form.format(i % 28 + 1)}{separator}{i}\n" for i in range(70))


def column(cells):
    return "n,v\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("title", ["", "Load by hour\n"])
@pytest.mark.parametrize("form", SPACED + LIKE_SEVERAL_NUMBERS)
def test_two_columns_are_not_split_at_the_spaces_in_their_cells(table, form, title, separator):
    found = table(f"{title}Key{separator}Load\n{rows(form, separator)}")
    assert list(found) == ["Key", "Load"]
    assert found["Load"] == list(range(70))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("form", SPACED)
def test_nor_are_they_without_a_header(table, form, separator):
    assert table(rows(form, separator))["x1"] == list(range(70))


def test_one_column_of_times_stays_whole(table):
    text = "Timestamp\n" + "3/13/2024 1:05:00 PM\n" * 9
    assert table(text) == {"Timestamp": [pd.Timestamp("2024-03-13 13:05")] * 9}


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("", "1,5 3:05\n", {"x0": 1.5, "x1": "3:05"}),
        ("Run 5, by day\nt y\n", "1 2,5\n", {"t": 1, "y": 2.5}),
        ("n x tags\n", "1 2.5 a,b\n", {"n": 1, "x": 2.5, "tags": "a,b"}),
        ("", "Ann 3 1,5\n", {"x0": "Ann", "x1": 3, "x2": 1.5}),
    ],
)
def test_spaces_still_part_cells_that_hold_commas(table, header, row, expected):
    assert table(header + row * 70) == {name: [cell] * 70 for name, cell in expected.items()}


@pytest.mark.parametrize("form", ["%b-%y", "%B %y", "%b-%Y", "%m/%Y", "%m-%Y"])
@pytest.mark.parametrize(
    ("start", "count", "step"),
    [
        ("2010-01", 120, "MS"),
        ("2021-07", 3, "MS"),
        ("2001-01", 336, "MS"),
        ("2015-01", 20, "QS"),
        ("1949-01", 700, "MS"),
        ("1995-01", 9, "YS"),
    ],
)
def test_months(table, form, start, count, step):
    firsts = pd.date_range(start, periods=count, freq=step)
    assert table(column(firsts.strftime(form)))["v"] == list(firsts)


def test_months_in_any_order_and_with_gaps(table):
    cells = ["Nov-21", "n/a", "Sept-21", "", "JAN-22", "Nov-21"]
    expected = ["2021-11", None, "2021-09", None, "2022-01", "2021-11"]
    assert table(column(cells))["v"] == [month and pd.Timestamp(month) for month in expected]


@pytest.mark.filterwarnings("ignore:.*stays text")
@pytest.mark.parametrize(
    ("count", "step"),
    [(3, "D"), (60, "D"), (366, "D"), (200, "B"), (4, "W"), (52, "W"), (12, "ME")],
)
def test_what_may_be_days_without_a_year_stays_text(table, count, step):
    cells = list(pd.date_range("2024-01-01", periods=count, freq=step).strftime("%b-%d"))
    assert table(column(cells))["v"] == cells
    assert month_or_day(pa.array(cells)) == cells[0]


def test_one_month_is_enough_where_dates_are_expected():
    assert parse_months(pa.array(["Jan-21"]), {}) is None
    assert parse_months(pa.array(["Jan-21"]), {"kind": "date"}).read(False)[0] == pd.Timestamp(
        "2021-01"
    )


@pytest.mark.parametrize("cells", [["Mark-21", "Mayo-21", "Jane-21"], ["12/2021", "13/2021"]])
def test_codes_are_not_months(table, cells):
    assert table(column(cells))["v"] == cells


def test_months_may_name_columns(table):
    assert table("item,Jan-21,Feb-21\na,1,2\nb,3,5\n")["Feb-21"] == [2, 5]


@pytest.mark.parametrize(
    "cells",
    [
        [" $1,234.50 ", " $(45.00)", " $(1,045.00)", " $-   "],
        [" $ 1,234.50 ", " $  (45.00) ", " $ (1,045.00) ", " $ -   "],
        [" £1,234.50 ", "-£45.00 ", "-£ 1,045.00 ", " £-   "],
        [" 1.234,50 € ", "-45,00 € ", "- 1.045,00 € ", " -   € "],
        ["1\u00a0234,50\u00a0€", "(45,00)  €", "-1 045,00 €", "-\u00a0€"],
        ["€ 1.234,50", "€ -45,00", "€ 1.045,00-", "€ –"],
    ],
)
def test_the_accounting_format(table, cells):
    assert table(column([*cells, "-"]))["v"] == [1234.5, -45, -1045, 0, None]


@pytest.mark.parametrize("first", ["$(45.00)", "$ -"])
def test_a_loss_or_a_zero_in_the_first_row_is_no_header(table, first):
    assert table(f"a,{first}\nb,$2.50\nc,$3.00\nd,$4.00\n")["x0"] == list("abcd")


def test_a_column_that_is_mostly_zeros_or_padded(table):
    assert table(column(["$ -"] * 8 + ["$      (4.50)"]))["v"] == [0] * 8 + [-4.5]
    assert table(column(["$      4.50", "$     14.50"]))["v"] == [4.5, 14.5]


def test_a_day_or_a_year_is_pointed_out(table):
    with pytest.warns(UserWarning, match="'Dec-19' may be a day or a year"):
        table(column(["Dec-19", "Dec-20", "Dec-21"]))
