"""The reader acts on what a file shows, and refuses what it leaves open."""

import pandas as pd
import pytest

import nblab as nl
from nblab.data.reading import delimited


@pytest.fixture(autouse=True, params=["csv", "arrow"])
def either_parser(request, monkeypatch):
    if request.param == "arrow":
        monkeypatch.setattr(delimited, "LARGE", 0)


def column(cells, separator=","):
    return f"n{separator}v\n" + "".join(f'{i}{separator}"{c}"\n' for i, c in enumerate(cells))


def notes(text):
    return " ".join(nl.read(text.encode()).source.notes)


def rows_of(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


@pytest.mark.parametrize("above", ["", "Houses by the river\nas measured in spring\n\n"])
@pytest.mark.parametrize("widths", [(3, 1), (4, 4, 2), (11, 3)])
def test_rows_that_run_over_several_lines(table, widths, above):
    rows = [[row * 20 + i + 0.5 for i in range(sum(widths))] for row in range(5)]
    cells = iter(cell for row in rows for cell in row)
    lines = ["".join(f"{next(cells):8}" for _ in range(width)) for width in widths * 5]
    text = above + "\n".join(lines) + "\n"
    assert rows_of(table(text)) == rows
    assert f"runs over {len(widths)} lines" in notes(text)


def test_names_tell_wrapped_rows_from_rows_that_end_early(table):
    rows = "1   2   3\n4\n" * 4
    assert table("a   b   c\nd\n" + rows) == {n: [i + 1] * 4 for i, n in enumerate("abcd")}
    assert table("a   b   c   d\n" + rows)["d"] == [4] * 4
    assert table("a   b   c\n" + rows)["a"] == [1, 4] * 4


@pytest.mark.parametrize(
    "described",
    [
        "d\tc\td\n\t\tclass\n",
        "string\tcontinuous\tno yes\nmeta\t\tclass\n",
        "s\tc\td\n\t\t\n",
        'Your pet?\tIts age?\tHappy?\n{"ImportId":"QID1"}\t{"ImportId":"QID2"}\t{"ImportId":"Q"}\n',
    ],
)
@pytest.mark.parametrize("rows", [1, 30])
def test_rows_that_describe_the_columns_are_header(table, described, rows):
    found = table("pet\tage\tglad\n" + described + "cat\t3\tyes\n" * rows)
    assert found == {"pet": ["cat"] * rows, "age": [3] * rows, "glad": ["yes"] * rows}


def test_single_letters_are_not_types_and_roles(table):
    assert table("cap\tstem\nc\ts\nw\tm\nd\tc\n")["cap"] == ["c", "w", "d"]


@pytest.mark.parametrize("header", [",a,b,c\n", "who,a,b,c\n", "a,b,c\n", ""])
@pytest.mark.parametrize("first", [[1, 2, 3], [0, 1, 2], [2, 4, 6]])
def test_a_first_row_that_counts_is_a_row(table, header, first):
    rows = [["eve", *first], ["max", 3, 1, 1], ["ida", 2, 5, 4], ["kai", 1, 1, 2]]
    assert rows_of(table(header + "".join(",".join(map(str, r)) + "\n" for r in rows))) == rows


def test_numbers_above_rows_of_another_kind_are_names(table):
    assert list(table("shop,1,2,3\na,120,340,90\nb,55,71,80\n")) == ["shop", "1", "2", "3"]
    assert table(",0\n0,1.5\n1,2.5\n")["0"] == [1.5, 2.5]


@pytest.mark.parametrize("first", [",37.5", ",37.5,41", "nm,37.5,41.5"])
def test_numbers_that_may_be_names_are_refused(table, advice, first):
    text = first + "\n" + "".join(f"0.{i}" + ",1.5" * first.count(",") + "\n" for i in range(1, 7))
    names, row = advice(text, "line 1: .* may be the names")
    assert table(text, **names)["37.5"] == [1.5] * 6
    assert table(text, **row, text=0)["x1"] == [37.5, *[1.5] * 6]


@pytest.mark.parametrize("tickers", [["AB"], ["AB", "CD"]])
def test_the_index_of_a_header_of_several_rows_keeps_its_name(table, tickers):
    names = pd.MultiIndex.from_product([["Open", "Low"], tickers], names=["Price", "Ticker"])
    days = pd.date_range("2023-05-02", periods=3, name="Date")
    found = table(pd.DataFrame(7.5, days, names).to_csv())
    assert next(iter(found.items())) == ("Date", list(days))
    assert len(found) == 1 + len(names)


@pytest.mark.parametrize(
    "text",
    [
        '"age","size"\n"1",30,5\n"2",41,6\n"3",52,7\n',
        '"age","size"\n"9",30,5\n"2",41,6\n"5",52,7\n',
        "age,size\n1,30,5.5\n2,41,6.5\n3,52,7\n",
    ],
)
def test_numbered_rows_as_r_writes_them(table, text):
    assert table(text)["age"] == [30, 41, 52]


@pytest.mark.parametrize("doubled", [[2], [700], range(0, 800, 3), range(1, 800)])
def test_tabs_that_line_cells_up(table, doubled):
    rows = [[i + 0.5, i % 7, i % 3] for i in range(800)]
    lines = [("\t\t" if i in doubled else "\t").join(map(str, r)) for i, r in enumerate(rows)]
    assert rows_of(table("\n".join(lines) + "\n")) == rows


def test_two_tabs_are_still_an_empty_cell(table):
    assert table("1\t\t3\n\t5\t6\n7\t8\t\n", header=False)["x1"] == [None, 5, 8]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1,5 250,25", [1.5, 250.25]),
        ("3 1,5", [3, 1.5]),
        ("1,5 300", [1.5, 300]),
        ("1,5 red 2,5", [1.5, "red", 2.5]),
        ("12 -0,75 140,5 7", [12, -0.75, 140.5, 7]),
    ],
)
def test_spaces_and_decimal_commas_without_a_header(table, line, expected):
    assert rows_of(table(f"{line}\n" * 8)) == [expected] * 8


@pytest.mark.parametrize("line", ["red 1,5", "1,5 red", "1,5 red big"])
def test_one_comma_beside_words_may_be_either(table, advice, line):
    comma, spaces = advice(f"{line}\n" * 8, "may part two cells")
    assert rows_of(table(f"{line}\n" * 8, **comma, text=[0, 1]))[0] == line.split(",")
    assert 1.5 in rows_of(table(f"{line}\n" * 8, **spaces))[0]


FIRMS = "firm,code,sales,staff\nAsh,A,31,9\nElm,E,24,7\nOak,O,45,14\n"


@pytest.mark.parametrize("last", ["Total,,52,20", "Total,T,12,3", "Total Energy,,300,80"])
@pytest.mark.filterwarnings("ignore:.*is not the sum")
def test_a_total_that_adds_nothing_up_is_a_name(table, last):
    assert table(f"{FIRMS}{last}\n")["firm"][-1] == last.split(",")[0]


@pytest.mark.parametrize(
    "last", ["Total,,100,30", "Total,,101,31", "Total,,33.33,10", "Europe,EU,100,30"]
)
def test_a_last_row_that_adds_up_is_a_total(table, last):
    assert table(f"{FIRMS}{last}\n")["firm"] == ["Ash", "Elm", "Oak"]


def test_a_first_row_that_adds_up_the_others_is_their_total():
    data = nl.read(FIRMS.replace("Ash", "All firms,X,100,30\nAsh").encode())
    assert data.frame["firm"].tolist() == ["Ash", "Elm", "Oak"]
    assert data.source.left_out == ((2, "total", "All firms | X | 100 | 30"),)


def test_a_total_may_have_a_year_before_its_name_and_small_numbers(table):
    text = "year,area,a,b\n2020,World,6.5,0.6\n2020,n,1.25,0.1\n2020,s,2.25,0.2\n2020,e,3,0.3\n"
    assert table(text)["area"] == ["n", "s", "e"]


def test_a_sum_in_one_column_may_be_chance(table):
    with pytest.warns(UserWarning, match="'Wales', equals the sum"):
        assert table("area,n\nWales,70\na,20\nb,15\nc,35\n")["n"] == [70, 20, 15, 35]
    assert len(table("case,p,q\na,0,0\nb,0,1\nc,1,0\nd,1,1\n")["p"]) == 4


@pytest.mark.parametrize(
    ("above", "keys", "between"),
    [
        ("", ["a", "b", "c", "d", "e"], "\nSecond wave\nkey,x,y\n"),
        ("By month\n", [199901, 199902, 199903, 1999, 2000], "\nBy year\nkey,x,y\n"),
        ("", ["1999-01", "1999-02", "1999-03", 1999, 2000], "\nkey,x,y\n"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(were joined|became gaps)")
def test_another_table_with_the_same_names_is_not_joined_unasked(
    table, advice, above, keys, between
):
    rows = [f"{key},{i}.5,{7 - i}\n" for i, key in enumerate(keys)]
    text = f"{above}key,x,y\n{''.join(rows[:3])}{between}{''.join(rows[3:])}"
    found = [table(text, **each)["y"] for each in advice(text, "another table")]
    assert found == [[7, 6, 5], [4, 3], [7, 6, 5, 4, 3]]


@pytest.mark.parametrize(
    ("cells", "expected", "said"),
    [
        (["77.4K", "4.2K", "300K"], [77.4, 4.2, 300], "is in K"),
        (["0.1M", "2M"], [0.1, 2], "is in M"),
        (["1.5 T", "3 T"], [1.5, 3], "is in T"),
        (["1.5k", "20k"], [1500, 20_000], "thousands"),
        (["950", "1.2K", "15K"], [950, 1200, 15_000], "thousands"),
        (["$1.5M", "$300K"], [1.5e6, 3e5], "millions"),
        (["7.5 p", "8.1", "9 ep", ": c"], [7.5, 8.1, 9, None], "flags"),
        (["7 e", "8 p", "9 e"], [7, 8, 9], "flags"),
        (["7 s", "8 s"], [7, 8], "is in s"),
        (["3.5*", "4"], [3.5, 4], "footnote marks"),
        (["0.5", "-", "2.5", "unknown"], [0.5, None, 2.5, None], "'-', 'unknown' became gaps"),
    ],
)
def test_letters_beside_numbers(table, cells, expected, said):
    assert table(column(cells))["v"] == expected
    assert said in notes(column(cells))


def test_flags_in_the_first_row_do_not_make_it_a_header(table):
    assert table("geo\ta\tb\nAT\t1 e\t2 p\nBE\t3\t4\nCY\t5\t6\n")["b"] == [2, 4, 6]


def test_commas_before_three_digits_that_nothing_settles(table, advice):
    cells = [f"{i},125" for i in range(1, 21)]
    point, comma = advice(column(cells, "\t"), "'1,125' in column 'v'")
    assert table(column(cells, "\t"), **point)["v"][0] == 1125
    assert table(column(cells, "\t"), **comma)["v"][0] == 1.125
    assert table(column([*cells, "950"], "\t"))["v"][0] == table(column(cells))["v"][0] == 1125
    assert table(column(cells[:3], "\t"))["v"] == cells[:3]
    assert "stays text" in notes(column(cells[:3], "\t"))


@pytest.mark.parametrize(
    "form", ["%y/%m/%d", "%y.%m.%d", "%y-%m-%d", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d %H:%M"]
)
@pytest.mark.parametrize(("start", "count"), [("2019-12-20", 30), ("1998-11-01", 600)])
def test_the_order_of_the_rows_shows_where_the_year_is(table, form, start, count):
    days = pd.date_range(start, periods=count)
    assert table(column(days.strftime(form)))["v"] == list(days)


@pytest.mark.parametrize(
    "cells",
    [["21/03/14", "21/03/15", "21/03/16"], ["21/03/14", "21/01/01", "22/07/01", "22/02/09"]],
)
def test_a_year_that_may_be_first_or_last_is_refused(table, advice, cells):
    first, last = advice(column(cells), "'21/03/14' .* year first or last")
    assert table(column(cells), **first)["v"][0] == pd.Timestamp("2021-03-14")
    assert table(column(cells), **last)["v"][0] == pd.Timestamp("2014-03-21")
    assert table(column(cells), dayfirst=True)["v"][0] == pd.Timestamp("2014-03-21")


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%d %B %y"])
@pytest.mark.parametrize("years", [[1948, 1967, 1933], [1962, 1999, 2004], [2028, 2033]])
def test_two_digit_years_are_one_run(table, form, years):
    days = [pd.Timestamp(year, 5, 17 + i) for i, year in enumerate(years)]
    text = column(day.strftime(form) for day in days)
    assert table(text)["v"] == days
    assert f"read as {min(years)} to {max(years)}" in notes(text)


def test_a_century_in_doubt_is_refused(table, advice):
    days = [pd.Timestamp(year, 5, 17) for year in range(1926, 2010)]
    text = column(day.strftime("%d/%m/%y") for day in days)
    advice(text, "first_year=1925")
    assert table(text, first_year=1925)["v"] == days


@pytest.mark.parametrize(
    "cell",
    ["25/12/2021 07.30.00", "25.12.2021 7.30", "2021-12-25T07.30.00.000", "25 Dec 2021 7.30 AM"],
)
def test_times_with_dots(table, cell):
    assert table(f"when;y\n{cell};1\n{cell};2\n")["when"] == [pd.Timestamp("2021-12-25 07:30")] * 2
