"""Reading numbers, dates and labels."""

import datetime as dt

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nblab as nl


def beside_a_count(cells, separator=","):
    rows = (f'{i}{separator}"{cell}"\n' for i, cell in enumerate(cells))
    return f"n{separator}v\n{''.join(rows)}"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["123.907", "9,07"], [123907, 9.07]),
        (["123.907", "9.07"], [123.907, 9.07]),
        (["123.907", "124.308"], [123.907, 124.308]),
        (["1,234", "987"], [1234, 987]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1 234,5", "1\u00a0000", "1'000"], [1234.5, 1000, 1000]),
        (["1,23,456.5", "2"], [123456.5, 2]),
        (["8,7E-14", "1412"], [8.7e-14, 1412]),
        (["$1,200.50", "-$3", "($4.25)", "5"], [1200.5, -3, -4.25, 5]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12%", "-0.5 %", "0"], [0.12, -0.005, 0]),
        (["12 kg", "7.5 kg"], [12, 7.5]),
        (["1 day", "5 days"], [1, 5]),
        (["1.5K", "2M", "300"], [1500, 2e6, 300]),
        (["−7.5", "7.5-", "１２", "3.5*"], [-7.5, -7.5, 12, 3.5]),
        (["1", "NA", "-", "#DIV/0!", "None", " "], [1, None, None, None, None, None]),
        (["01", "02", "12"], [1, 2, 12]),
        (["02134", "10001", ""], ["02134", "10001", None]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["$5", "€5", "£7", "¥9"], ["$5", "€5", "£7", "¥9"]),
        (["3B", "4B", "5B"], ["3B", "4B", "5B"]),
        (["2", "3", "4", "5more"] * 5, ["2", "3", "4", "5more"] * 5),
        (["None", "Mild", "NA", "?"], ["None", "Mild", None, None]),
        (["EU", "NA", "APAC"], ["EU", "NA", "APAC"]),
        (["DE", "NA", "ZA", ""], ["DE", "NA", "ZA", None]),
        (["+", "-", "+"], ["+", "-", "+"]),
        (["TRUE", "false"], [True, False]),
        (["1.2.3", "1.10.0"], ["1.2.3", "1.10.0"]),
        (["2008-09", "2009-10", "2010-11"], ["2008-09", "2009-10", "2010-11"]),
    ],
)
def test_a_column(table, cells, expected):
    assert table(beside_a_count(cells))["v"] == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["31/01/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"]),
        (["1/31/24", "1/2/99"], ["2024-01-31", "1999-01-02"]),
        (["01.02.2024", "03.04.2024"], ["2024-02-01", "2024-04-03"]),
        (["2024/1/5", "2024/01/31"], ["2024-01-05", "2024-01-31"]),
        (["5 Jan 2024", "March 3, 2024", "07-Feb-24"], ["2024-01-05", "2024-03-03", "2024-02-07"]),
        (["1/13/2024 1:30 PM", "2/1/2024 9:05 AM"], ["2024-01-13 13:30", "2024-02-01 09:05"]),
        (["13/1/2024 8:30", "2/1/2024 19:05"], ["2024-01-13 08:30", "2024-01-02 19:05"]),
        (["2024-01-05T10:00+02:00", "2024-07-05T10:00Z"], ["2024-01-05 08:00", "2024-07-05 10:00"]),
        (["2024-01", "2024-02"], ["2024-01-01", "2024-02-01"]),
        (
            ["10/1/2023", "11/1/2023", "12/1/2023", "1/1/2024"],
            ["2023-10-01", "2023-11-01", "2023-12-01", "2024-01-01"],
        ),
    ],
)
def test_dates(table, cells, expected):
    assert table(beside_a_count(cells))["v"] == list(map(pd.Timestamp, expected))


def test_one_column_settles_another(table):
    assert table('a,b\n123.907,"9,07"\n124.308,"8,71"\n')["a"] == [123907, 124308]
    assert table("a;b\n123.907;9.07\n124.308;8.71\n")["a"] == [123.907, 124.308]
    assert table("a;b\n123.907;9,07\n124.308;8,71\n", columns="a") == {"a": [123907, 124308]}
    assert table("a,b\n01/02/2024,31/01/2024\n")["a"] == [pd.Timestamp("2024-02-01")]


def test_a_number_in_doubt_is_refused_with_advice(table, advice):
    text = beside_a_count(["987", "1.234"], ";")
    point, comma = advice(text, "line 3: '1.234' in column 'v'")
    assert table(text, **point)["v"] == [987, 1.234]
    assert table(text, **comma)["v"] == [987, 1234]


def test_a_date_in_doubt_is_refused_with_advice(table, advice):
    text = beside_a_count(["01/01/2024", "01/02/2024"])
    day, month = advice(text, "line 3: '01/02/2024'")
    assert table(text, **day)["v"][1] == pd.Timestamp("2024-02-01")
    assert table(text, **month)["v"][1] == pd.Timestamp("2024-01-02")
    assert table(text, columns="n") == {"n": [0, 1]}


def test_a_stray_word_becomes_a_gap_with_a_warning(table):
    cells = ["1.5", "2.5", "trace", "4", "5"]
    with pytest.warns(UserWarning, match=r"'trace' on line 4.*text=\['v'\]"):
        assert table(beside_a_count(cells))["v"] == [1.5, 2.5, None, 4, 5]
    assert table(beside_a_count(cells), text=["v"])["v"] == cells


def test_labels_spelled_in_two_ways_are_pointed_out(table):
    with pytest.warns(UserWarning, match="both 'Oslo' and 'OSLO'"):
        assert table(beside_a_count(["Oslo", "Rome", "OSLO"]))["v"] == ["Oslo", "Rome", "OSLO"]


def test_the_users_own_marks(table):
    text = beside_a_count(["1.5", "-999.0", "gone"])
    assert table(text, missing=[-999, "gone"])["v"] == [1.5, None, None]


@settings(max_examples=40)
@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(",;\t|"),
)
def test_money_in_any_countrys_spelling(cents, signs, separator):
    cells = [f"{c / 100:,.2f}".translate(str.maketrans(",.", signs)) for c in cents]
    frame = nl.read(beside_a_count(cells, separator).encode()).frame
    assert frame["v"].tolist() == [c / 100 for c in cents]


@settings(max_examples=40)
@given(
    st.lists(st.dates(dt.date(1970, 1, 1), dt.date(2029, 1, 1)), max_size=6),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m-%d-%Y", "%d %b %Y", "%Y/%m/%d"]),
)
def test_one_telling_date_settles_the_column(dates, form):
    dates = [*dates, dt.date(2024, 1, 31)]
    frame = nl.read(beside_a_count([date.strftime(form) for date in dates]).encode()).frame
    assert frame["v"].dt.date.tolist() == dates


@settings(max_examples=80)
@given(
    st.lists(
        st.tuples(
            st.integers(-999, 10**9),
            st.floats(allow_infinity=False),
            st.text('bcdkq ,;"|\n', max_size=8).map(lambda text: f"w{text}z"),
        ),
        min_size=1,
        max_size=12,
    ),
    st.permutations(["count", "size", "label"]),
)
def test_what_pandas_writes_comes_back(rows, order):
    frame = pd.DataFrame(rows, columns=["count", "size", "label"])[order]
    data = nl.read(frame.to_csv(index=False).encode())
    pd.testing.assert_frame_equal(data.frame, frame, check_exact=True)
