"""Finding the table in a file."""

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nblab as nl
from nblab.data.reading import delimited

HEAD = "name,weight,count\n"
ROWS = "Ann Lee,1.5,3\nBob,20.25,14\nCy,-7,150\nDee,3.75,7\n"
CLEAN = {
    "name": ["Ann Lee", "Bob", "Cy", "Dee"],
    "weight": [1.5, 20.25, -7, 3.75],
    "count": [3, 14, 150, 7],
}
SAME = {
    "plain": HEAD + ROWS,
    "windows": (HEAD + ROWS).replace("\n", "\r\n"),
    "old mac": (HEAD + ROWS).replace("\n", "\r"),
    "no final line end": HEAD + ROWS[:-1],
    "semicolons": (HEAD + ROWS).replace(",", ";").replace(".", ","),
    "tabs": (HEAD + ROWS).replace(",", "\t"),
    "spaces after commas": (HEAD + ROWS).replace(",", ", "),
    "trailing separator": (HEAD + ROWS).replace("\n", ",\n"),
    "trailing separator on rows only": HEAD + ROWS.replace("\n", ",\n"),
    "trailing separator on header only": HEAD.replace("\n", ",\n") + ROWS,
    "hint": "sep=,\n" + HEAD + ROWS,
    "title": "Weights of the year\n\n" + HEAD + ROWS,
    "padded title": "Weights,,\n,,\n" + HEAD + ROWS,
    "title with commas": "Weights of people, by name, in autumn\n" + HEAD + ROWS,
    "export details": "Created,2024-01-05\nRows,4\n\n" + HEAD + ROWS,
    "comments": "# made by hand\n# a, b, c\n" + HEAD + ROWS,
    "units": HEAD + ",kg,pcs\n" + ROWS,
    "units and dashes": HEAD + "-,kg,-\n" + ROWS,
    "only dashes and signs": HEAD + ",$,-\n" + ROWS,
    "groups": ",Measured,\n" + HEAD + ROWS,
    "empty rows": HEAD + ROWS.replace("Cy", "\n,,\n  \nCy") + ",,\n\n",
    "total": HEAD + ROWS + "Total,18.5,174\n",
    "total first": HEAD + "Total,18.5,174\n" + ROWS,
    "total without label": HEAD + ROWS + ",18.5,174\n",
    "total and mean": HEAD + ROWS + "Total,18.5,174\nMean,4.625,43.5\n",
    "footer": HEAD + ROWS + "\nSource: a survey\nAll rights reserved, 2024\n",
    "padded footer": HEAD + ROWS + "Note: rounded,,\n",
    "joined files": HEAD + ROWS.replace("Cy", HEAD + "Cy"),
    "fence": "```csv\n" + HEAD + ROWS + "```\n",
    "markdown": "| name | weight | count |\n|---|---|---|\n"
    + "".join(f"| {row.replace(',', ' | ')} |\n" for row in ROWS.splitlines()),
    "aligned": "name      weight  count\nAnn Lee     1.5       3\nBob        20.25     14\n"
    "Cy         -7       150\nDee         3.75      7\n",
}


@pytest.fixture(autouse=True, params=["csv", "arrow"])
def either_parser(request, monkeypatch):
    if request.param == "arrow":
        monkeypatch.setattr(delimited, "LARGE", 0)


@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(table, variant):
    assert table(SAME[variant]) == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.0;1.0;1.0\n1.0;1.0;0.0\n", {"x0": [0, 1], "x1": [1, 1], "x2": [1, 0]}),
        ("1.234;5.678\n2.345;6.789\n", {"x0": [1.234, 2.345], "x1": [5.678, 6.789]}),
        ("5.1,setosa\n4.9,virginica\n", {"x0": [5.1, 4.9], "x1": ["setosa", "virginica"]}),
        ("p,x\ne,x\np,b\n", {"x0": ["p", "e", "p"], "x1": ["x", "x", "b"]}),
        ("city,land\nOslo,Norway\n", {"city": ["Oslo"], "land": ["Norway"]}),
        ("city\nNew York\nLos Angeles\n", {"city": ["New York", "Los Angeles"]}),
        ("level\n1,5\n2,25\n3\n", {"level": [1.5, 2.25, 3]}),
        ("sea level\n1.5\n\n2.5\n3\n4\n", {"sea level": [1.5, None, 2.5, 3, 4]}),
        ("1,5\n2,25\n3,7\n", {"x0": [1, 2, 3], "x1": [5, 25, 7]}),
        ("# t y\n0 1.5\n1 2.5\n", {"t": [0, 1], "y": [1.5, 2.5]}),
        ("1,5 2,5\n3,5 4,25\n", {"x0": [1.5, 3.5], "x1": [2.5, 4.25]}),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', {"Unnamed: 0": [1, 2], "a": [5, 7], "b": [6, 8]}),
        (",a\n0,1.5\n1,2.5\n", {"Unnamed: 0": [0, 1], "a": [1.5, 2.5]}),
        ("0,1,2\n.5,.1,.7\n.2,.9,.3\n", {"0": [0.5, 0.2], "1": [0.1, 0.9], "2": [0.7, 0.3]}),
        ("land,2019,2020\nA,5,7\nB,6,9\n", {"land": ["A", "B"], "2019": [5, 6], "2020": [7, 9]}),
        ("film,year\nUp,2009\nIt: Two,\n", {"film": ["Up", "It: Two"], "year": [2009, None]}),
        ("Logger;A\nSerial;12\nt;v\n1;1,5\n2;2,5\n3;3\n", {"t": [1, 2, 3], "v": [1.5, 2.5, 3]}),
        (
            "a,b,c\n1\n2,3\n4,5\n6,7,8\n",
            {"a": [1, 2, 4, 6], "b": [None, 3, 5, 7], "c": [None] * 3 + [8]},
        ),
        ("Run 5 of the pump\n1 2\n3 4\n5 6\n", {"x0": [1, 3, 5], "x1": [2, 4, 6]}),
        ("a,a,\n1,2,3\n", {"a": [1], "a.1": [2], "x2": [3]}),
        ("#,hue\n1,#ff0000\n2,#00ff00\n", {"#": [1, 2], "hue": ["#ff0000", "#00ff00"]}),
        ('n,say\n1,"a\nb, ""c"""\n2,d\n', {"n": [1, 2], "say": ['a\nb, "c"', "d"]}),
        ("n,a,b\nAnn,1,2\nBob,,\n", {"n": ["Ann", "Bob"], "a": [1, None], "b": [2, None]}),
        ("n,a,b\nAnn,,\nBob,1,2\n", {"n": ["Ann", "Bob"], "a": [None, 1], "b": [None, 2]}),
        (
            "a   b   c\n1   2   3\n4       6\n7   8   9\n",
            {"a": [1, 4, 7], "b": [2, None, 8], "c": [3, 6, 9]},
        ),
        (
            "3 2 1\n4 5 6\n7 8 9\n1 1 2\n",
            {"x0": [3, 4, 7, 1], "x1": [2, 5, 8, 1], "x2": [1, 6, 9, 2]},
        ),
        (
            "id,Rain,,Sun,\n,min,max,min,max\n1,2,3,4,5\n",
            {"id": [1], "Rain min": [2], "Rain max": [3], "Sun min": [4], "Sun max": [5]},
        ),
        (
            "firm,sales\nShell,5\nTotal,7\nBP,9\n",
            {"firm": ["Shell", "Total", "BP"], "sales": [5, 7, 9]},
        ),
    ],
)
def test_small_tables(table, text, expected):
    assert table(text) == expected


def test_lines_left_out_are_on_record():
    data = nl.read(f"Weights\n{HEAD}{ROWS}Total,18.5,174\nSource: us\n".encode(), name="w.csv")
    assert data.source.left_out == (
        (1, "title", "Weights"),
        (7, "total", "Total | 18.5 | 174"),
        (8, "footer", "Source: us"),
    )
    assert "Line 7 left out (total)" in repr(data.source)
    assert repr(data).count("of w.csv is left out") == 3


def test_subtotals_go_with_the_total(table):
    text = "k,n\na,1\nb,2\nSubtotal,3\nc,4\nd,5\nSubtotal,9\nGrand total,12\n"
    assert table(text)["n"] == [1, 2, 4, 5]


def test_a_total_that_does_not_add_up_is_kept_with_a_warning(table):
    with pytest.warns(UserWarning, match=r"Line 6 .* lines=\(1, 5\)"):
        assert len(table(HEAD + ROWS + "Total,99,1\n")["name"]) == 5
    assert table(HEAD + ROWS + "Total,99,1\n", lines=(1, 5)) == CLEAN


def test_a_last_line_given_by_the_user_is_data(table):
    assert table(HEAD + ROWS + "Total,18.5,174\n", lines=(1, 6))["count"][-1] == 174


def test_a_second_table_is_refused_and_either_can_be_read(table, advice):
    text = HEAD + ROWS + "\ntown,rain,sun\nOslo,1,2\nRome,3,4\n"
    first, second = advice(text, "line 7: another table")
    assert table(text, **first) == CLEAN
    assert table(text, **second) == {"town": ["Oslo", "Rome"], "rain": [1, 3], "sun": [2, 4]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + ROWS + "Eve,2.", "line 6: .* cut short"),
        (HEAD + ROWS.replace("Cy", "Lee, Eve,1,2\nCy"), "line 4: this row has 4 cells"),
        (HEAD + ROWS.replace("Cy", "Eve,1\nCy"), "line 4: this row has 2 cells"),
    ],
)
def test_a_row_of_the_wrong_length_is_refused_with_advice(table, advice, text, cause):
    assert table(text, **advice(text, cause)[0]) == CLEAN


def test_a_name_that_is_also_a_word_of_the_table_is_still_a_name(table):
    words = ["cat", "dog", "word", "sun", "sea", "oak", "elm"]
    text = "word,backwards\n" + "".join(f"{word},{word[::-1]}\n" for word in words)
    assert table(text)["word"] == words


def test_unquoted_decimal_commas_are_not_taken_for_row_names(advice):
    advice("x,y\n1,2,5\n2,3,5\n3,7,1\n", "line 2: this row has 3 cells")


def test_a_first_record_with_words_among_its_numbers_is_not_a_header(table):
    rows = "5more,more,ok\n2,2,bad\n3,4,ok\n4,2,bad\n5more,4,ok\n2,more,bad\n3,2,ok\n"
    assert table("doors,persons,class\n" + rows)["doors"][:2] == ["5more", "2"]
    assert table(rows)["x0"][:2] == ["5more", "2"]


def test_short_rows_can_be_padded(table):
    assert table("a,b,c\n1,2,3\n4,5\n6,7,8\n", ragged="pad")["c"] == [3, None, 8]


@pytest.mark.parametrize("rest", ['1,2,"open\n3,4,x\n5,6,y\n', '1,2,"open'])
def test_an_open_quote_never_swallows_rows(table, advice, rest):
    text = "a,b,c\n" + "7,8,z\n" * 400 + rest
    assert len(table(text, **advice(text, "line 402: a quote opens")[0])["a"]) == 400


def test_the_header_can_be_dictated(table):
    assert table("1,2\n3,4\n", header=True) == {"1": [3], "2": [4]}
    assert table("a,b\nc,d\n", header=False) == {"x0": ["a", "c"], "x1": ["b", "d"]}
    assert table("9,9\n1,2\n3,4\n", header=2) == {"1": [3], "2": [4]}
    assert table(HEAD + ROWS, header=1, lines=(3, 4))["name"] == ["Bob", "Cy"]
    assert table("a:b\n1:2\n", separator=":") == {"a": [1], "b": [2]}


def test_oddities_far_down_are_not_missed(table):
    rows = "".join(f"{i},{100 + i % 7},{i % 900 + 1}.125,{i}.5\n" for i in range(3000))
    text = f'n,code,price,size\n{rows}n,code,price,size\n3000,007,"9,07",broken\n{rows}'
    with pytest.warns(UserWarning, match="'broken' on line 3003"):
        columns = table(text, decimal=",")
    assert len(columns["n"]) == 6001
    assert (columns["code"][3000], columns["size"][3000]) == ("007", None)
    assert (columns["price"][0], columns["price"][3000]) == (1125, 9.07)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b",,\n,,\n", "empty"),
        (b"a,b\n", "no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "a picture"),
        (b"<!DOCTYPE html>\n<html>", "web page"),
        (b'[{"a": 1, "b": 2', "JSON is damaged"),
        (b"1," * 200_000, "limit"),
    ],
    ids=range(8),
)
def test_what_is_not_a_table_is_refused(advice, content, cause):
    advice(content, cause)


CELLS = [
    ["0.5", "12.25", "-3", "", "NA", "1.234"],
    ["0,5", "12,25", "7", "-", "1,234"],
    ["1", "20", "300", " 4", "", "007"],
    ["red", "dark blue ", "None", "NA", "", "a;b", "7"],
    ["2024-01-31", "2023-12-01", ""],
]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(CELLS), min_size=2, max_size=4), st.randoms(use_true_random=False))
@pytest.mark.filterwarnings("ignore")
def test_both_parsers_agree(monkeypatch, kinds, random):
    rows = [[cells[i % 2] for cells in kinds] for i in range(12)]
    rows += [[random.choice(cells) for cells in kinds] for _ in range(3)]
    text = pd.DataFrame(rows).add_prefix("c").to_csv(index=False, sep=";")
    frames = []
    for large in (0, 10**9):
        monkeypatch.setattr(delimited, "LARGE", large)
        frames.append(nl.read(text.encode()).frame)
    pd.testing.assert_frame_equal(*frames, check_exact=True)


@pytest.mark.parametrize("label", ["{} Total", "{} Ergebnis", "Subtotal", ""])
def test_subtotals_are_found_whichever_column_labels_them(table, label):
    lines, amounts = ["no,who,day,region,amount"], []
    for region, first in (("East", 11), ("West", 57)):
        amounts += (group := [first, first + 6, first + 20])
        lines += [f"{n},c{n},2024-01-{n % 28 + 1:02},{region},{n}" for n in group]
        lines.append(f",,,{label.format(region)},{sum(group)}")
    assert table("\n".join([*lines, f"Total,,,,{sum(amounts)}\n"]))["amount"] == amounts


def test_a_years_total_reaches_over_those_of_its_quarters(table):
    text = "k,w,n\n" + "a,x,1\nb,x,2\nQ1 Total,,3\nc,x,4\nd,x,6\nQ2 Total,,10\nYear Total,,13\n" * 2
    assert table(text + "e,x,7\n")["n"] == [1, 2, 4, 6] * 2 + [7]


def test_a_row_of_gaps_stays_and_a_subtotal_that_does_not_add_up_is_told_of(table):
    assert table("k,n\na,1\nb,2\nc,4\n,6\nd,5\ne,3\n")["n"] == [1, 2, 4, 6, 5, 3]
    with pytest.warns(UserWarning, match="Line 4 is called 'East Total'"):
        assert table("k,w,n\na,x,1\nb,x,2\nEast Total,,9\nc,x,4\n")["n"] == [1, 2, 9, 4]
