"""The formats that courses hand out, and files that hold no table."""

import datetime as dt
import gzip
import io
import json
import os
import pickle
import sqlite3
import sys
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from scipy.io import savemat

import nblab as nl
from nblab.data.reading import context
from nblab.data.reading.formats.isolation import other_process

TABLE = {"size": [1.125, None, 3.0], "kind": ["oak", "elm", None]}
FRAME = pd.DataFrame(TABLE)
DAY = pd.Timestamp("2021-03-04")


def saved(save, *values, **named):
    file = io.BytesIO()
    save(file, *values, **named)
    return file.getvalue()


def database(script):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(script)
        return connection.serialize()


def spss(frame, folder, **named):
    pytest.importorskip("pyreadstat").write_sav(frame, str(folder / "t.sav"), **named)
    return (folder / "t.sav").read_bytes()


def stata(frame, **named):
    return saved(frame.to_stata, write_index=False, **named)


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def on(data):
    return nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data)


ARFF = """% Trees
@RELATION 'two words'
@ATTRIBUTE\tsize\tINTEGER
@attribute 'leaf kind' { 1, 'long, thin', état }
@attribute remark string
@attribute seen date "dd.MM.yyyy HH:mm"
@attribute cut date

@DATA
1.5, 'long, thin', 'it\\'s old', "04.03.2021 00:00", 2021-03-04T00:00:00
% felled
?,état,?,?,?
"""


def test_arff(table, advice):
    assert (
        table(ARFF)
        == table(ARFF.replace("\n", "\r\n").encode("cp1252"))
        == {
            "size": [1.5, None],
            "leaf kind": ["long, thin", "état"],
            "remark": ["it's old", None],
            "seen": [DAY, None],
            "cut": [DAY, None],
        }
    )
    advice(ARFF + "1,2%\n", "line 13: .* 5 attributes")


def test_sparse_arff_leaves_out_zeros_and_first_values(table):
    text = "@relation r\n@attribute x real\n@attribute y {1,0}\n@data\n{0 2.5}\n{1 0}\n{0 ?}\n{}\n"
    assert table(text) == {"x": [2.5, 0, None, 0], "y": ["1", "0", "1", "1"]}


def test_libsvm(table, advice):
    text = "# made up\n-1 1:0.5 4:2 # first\n+1 2:1e-1\n1\n"
    expected = {"x1": [0.5, 0, 0], "x2": [0, 0.1, 0], "x3": [0, 0, 0], "x4": [2, 0, 0]}
    assert table(text) == expected | {"y": [-1, 1, 1]}
    assert nl.read(text.encode()).targets == ["y"]
    assert table("2.5 qid:7 0:1 1:3\n") == {"x0": [1], "x1": [3], "qid": [7], "y": [2.5]}
    assert table("1 1:10 2:20\n")["x2"] == [20]
    advice("1,2 1:0.5 2:1\n", "several labels")
    advice("1 2:0.5 1:1\n", "sorted")
    advice("1 1:0.5 2000000000:1\n", "past the limit")


def test_a_second_libsvm_file_may_lack_features():
    exp = on(nl.read(b"1 0:1 1:2 3:1\n2 0:2 2:1\n3 1:4 2:2 3:3\n"))
    expected = exp.predict(pd.DataFrame({"x0": [0], "x1": [5], "x2": [0.5], "x3": [0]})).tolist()
    assert exp.predict(nl.read(b"1 1:5 2:0.5\n")).tolist() == expected
    assert exp.predict(nl.read(b"1 1:5 2:0.5\n", like=exp).frame).tolist() == expected
    exp.test = nl.read(b"1 1:5 2:0.5\n")
    assert set(exp.test.header) == set(exp.data.header)


@pytest.mark.parametrize("cell", ["08:30 17:45", "2:1"])
def test_times_and_results_are_not_libsvm(table, cell):
    assert table(f"1 {cell}\n2 {cell}\n")["x1"] == [cell.split()[0]] * 2


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_pairs_are_tables_like_sheets(table, advice, compressed):
    x = np.arange(6.0).reshape(3, 2)
    variables = {
        "X": x,
        "y": [0, 1, 1],
        "Xval": sparse.csc_matrix(x[:2]),
        "yval": [[1], [0]],
        "n": 3,
    }
    content = saved(savemat, variables, do_compression=compressed)
    data = nl.read(content)
    assert data.frame.to_dict("list") == {"X0": [0, 2, 4], "X1": [1, 3, 5], "y": [0, 1, 1]}
    assert (data.targets, data.source.sheets[:3]) == (["y"], ("X, y", "Xval, yval", "X"))
    assert table(content, sheet=1) == {"X0": [0, 2], "X1": [1, 3], "y": [1, 0]}


def test_matlab_vectors_structs_and_text(table):
    cars = {"mpg": [30.5, 21], "make": np.array(["vw", "ford"], object), "land": ["DE", "USA"]}
    assert table(saved(savemat, {"cars": cars})) == {k: list(v) for k, v in cars.items()}
    data = nl.read(saved(savemat, {"a": np.ones((4, 2)), "b": np.ones((2, 3)), "z": [1j]}))
    assert (data.frame.shape, data.source.sheet, data.source.sheets) == ((4, 2), "a", ("a", "b"))
    assert "Left out 'z'" in data.source.notes[1]


def test_hostile_matlab_files_are_refused(advice):
    content = bytearray(saved(savemat, {"x": np.ones((2, 2))}))
    content[176] = 0xEE  # The type of the numbers, which SciPy looks up without a check.
    advice(bytes(content), "MATLAB file is damaged")
    advice(saved(savemat, {"x": np.zeros(101_000_000, np.uint8)}, do_compression=True), "unpack to")
    nested = 1
    for _ in range(40):
        nested = {"a": nested}
    advice(saved(savemat, nested), "32 levels")


SURVEY = pd.DataFrame({"vote": [1, 2, 1], "age": [30, 99, 41], "day": [DAY, pd.NaT, DAY]})
LABELS = {"vote": {1: "yes", 2: "no"}, "age": {99: "refused"}}
LABELLED = {"vote": ["yes", "no", "yes"], "age": [30, 99, 41], "day": [DAY, None, DAY]}


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata(table, version):
    content = stata(SURVEY, value_labels=LABELS, convert_dates={"day": "td"}, version=version)
    assert table(content) == LABELLED
    assert "99 = refused" in nl.read(content).source.notes[0]
    assert table(content, missing=99)["age"] == [30, None, 41]


def test_statas_missing_codes_and_shared_labels(table):
    content = stata(pd.DataFrame({"n": np.array([77, 78], np.int8)}))
    assert table(content.replace(b"MN", b"M\x66"))["n"] == [77, None]  # This is .a
    shared = stata(SURVEY[["vote"]], value_labels={"vote": {1: "other", 2: "other"}})
    assert table(shared)["vote"] == ["other (1)", "other (2)", "other (1)"]


def test_labels_follow_the_training_file():
    labels = {"score": {1: "low", 5: "high"}}
    frame = pd.DataFrame({"score": [1, 2, 3, 4, 5], "y": [2, 4, 6, 8, 9]})
    exp, ends = on(nl.read(stata(frame, value_labels=labels), target="y")), frame.iloc[[0, 4]]
    rows = nl.read(stata(ends, value_labels=labels))
    assert exp.predict(rows).tolist() == exp.predict(ends).tolist()


@pytest.mark.parametrize("compress", [False, True])
def test_spss(table, tmp_path, compress):
    frame = SURVEY.assign(born=dt.date(1950, 2, 3), at=dt.time(7, 30), say=["a", "", "b"])
    how = {"variable_value_labels": LABELS, "missing_ranges": {"age": [99]}, "compress": compress}
    assert table(spss(frame, tmp_path, **how)) == LABELLED | {
        "age": [30, None, 41],
        "born": [pd.Timestamp("1950-02-03")] * 3,
        "at": ["07:30:00"] * 3,
        "say": ["a", None, "b"],
    }


def test_a_parser_that_crashes_leaves_the_kernel_running():
    with pytest.raises(OSError, match="crashed"), other_process() as call:
        call(os._exit, 1)


def test_spss_names_its_extra(advice, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    advice(b"$FL2@(#) SPSS DATA FILE", r'pip install "nblab-notebook\[spss\]"')


@pytest.mark.parametrize(
    "text",
    [
        *(FRAME.to_json(orient=o) for o in ("records", "columns", "index", "split")),
        FRAME.to_json(orient="table", index=False),
        FRAME.to_json(orient="records", lines=True),
        json.dumps(TABLE, indent=2),
        f"```json\n// Trees\n{json.dumps(TABLE)}\n```\n",
        json.dumps({"title": "Trees", "names": ["a", "b"], **TABLE}),
        json.dumps([list(TABLE), *zip(*TABLE.values(), strict=True)]),
        '[{"page": 1}, ' + FRAME.to_json(orient="records") + "]",
        '{"ok": true, "result": {"rows": ' + FRAME.to_json(orient="records") + "}}",
        '{"size": 1.125, "kind": "oak"}\n\n{"kind": "elm"}\n{"size": 3}',
    ],
)
def test_json_in_its_usual_shapes(table, text):
    assert table(text) == table(text.encode("utf-16")) == TABLE


def test_json_values(table):
    row = {"at": {"town": "Rome"}, "v": [1, 2.5], "ok": True, "zip": "007", "day": "2021-03-04"}
    with pytest.warns(UserWarning, match="'tags' holds lists"):
        found = table(json.dumps(row | {"n": "12", "tags": ["a"]}) + "\n" + json.dumps(row))
    assert list(found) == ["at.town", "v0", "v1", "ok", "zip", "day", "n"]
    assert [cells[0] for cells in found.values()] == ["Rome", 1, 2.5, True, "007", DAY, 12]
    assert table("[kg],[m]\n1,2\n") == {"[kg]": [1], "[m]": [2]}


@pytest.mark.parametrize(
    "content",
    [
        b'{"train": [{"x": 1}, {"x": 2}], "test set": [{"x": 3}, {"x": 4}]}',
        database(
            """CREATE TABLE train (x); CREATE TABLE "test set" (x);
            INSERT INTO train VALUES (1), (2); INSERT INTO "test set" VALUES (3), (4);"""
        ),
    ],
    ids=["json", "sqlite"],
)
def test_several_tables_are_like_sheets(table, advice, content):
    source = nl.read(content).source
    assert (source.sheet, source.sheets) == ("train", ("train", "test set"))
    assert "Choose with sheet=" in source.notes[0]
    assert table(content) == {"x": [1, 2]}
    assert table(content, sheet="Test Set") == table(content, sheet=-1) == {"x": [3, 4]}
    advice(content, "Choose from", sheet="other")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1}\n{"a": ', "line 2"),
        ("[" * 100_000, "32 levels"),
        ('[{"a":' + '{"a":' * 40 + "1" + "}" * 41 + "]", "32 levels"),
        ("[[1, 2], [3]]", "from 1 to 2 values"),
        ('{"ann": {"age": 3}, "bob": {"age": 4}}', "rows or columns"),
        ('{"a": [1, 2], "b": [1]}', "no table"),
        ("[]", "no rows"),
    ],
    ids=range(7),
)
def test_json_that_is_no_table(advice, text, cause):
    advice(text, cause)


def test_sqlite_runs_none_of_the_files_sql(table, advice):
    content = database(
        """CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n)
        SELECT i FROM n;
        CREATE TABLE t (size REAL, day TEXT, twice AS (size * 2), photo BLOB);
        CREATE INDEX by_size ON t (size, day, photo);
        INSERT INTO t VALUES (2.5, '2021-03-04', x'00'), (1.125, NULL, NULL);"""
    )
    with pytest.warns(UserWarning, match="'twice' holds a formula|'photo' holds binary"):
        assert table(content) == {"size": [2.5, 1.125], "day": [DAY, None]}
    advice(content, "no sheet 'endless'", sheet="endless")


def test_sqlite_rows_that_are_still_in_the_log(tmp_path):
    with closing(sqlite3.connect(tmp_path / "t.db")) as writer:
        writer.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (7);"
        )
        assert nl.read(tmp_path / "t.db").frame["x"].tolist() == [7]
    assert nl.read(tmp_path / "t.db").frame["x"].tolist() == [7]


def test_feather(table):
    assert table(saved(FRAME.to_feather)) == TABLE
    with pytest.warns(UserWarning, match="'tags' holds list"):
        assert table(saved(FRAME.assign(tags=[[1], [], [2]]).to_feather)) == TABLE


SAMPLES = {
    "arff": lambda _: ARFF.encode(),
    "libsvm": lambda _: b"1 1:0.5 2:1\n0 1:2.5 2:0.25\n",
    "matlab": lambda _: saved(savemat, {"x": np.ones((3, 2))}),
    "stata": lambda _: stata(SURVEY),
    "spss": lambda folder: spss(SURVEY, folder),
    "json": lambda _: FRAME.to_json(orient="records").encode(),
    "sqlite": lambda _: database("CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 2), (3, 4);"),
    "feather": lambda _: saved(FRAME.to_feather),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_limits_and_damage_in_every_format(advice, tmp_path, monkeypatch, kind):
    content = SAMPLES[kind](tmp_path)
    assert nl.read(gzip.compress(content)).frame.equals(nl.read(content).frame)
    cut = {"arff": content[:-4], "libsvm": content + b"1 1:1\n" * 300 + b"1 2"}
    advice(cut.get(kind, content[:-12]), "damaged or cut short")
    monkeypatch.setattr(context, "MAX_CELLS", 3)
    advice(content, "past the limit of 3 cells")


def tar(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


PICTURE = Image.new("RGB", (4, 4))
OTHERS = [
    ("PDF", b"%PDF-1.7\n%\xe2\xe3\n1 0 obj\n"),
    ("Word", zipped({"[Content_Types].xml": "", "word/document.xml": ""})),
    ("Word", b"\xd0\xcf\x11\xe0" + bytes(600) + "WordDocument".encode("utf-16-le")),
    ("OpenDocument", zipped({"mimetype": "application/vnd.oasis.opendocument.text"})),
    ("PyTorch", zipped({"net/data.pkl": "", "net/version": ""})),
    *(
        ("picture", saved(PICTURE.save, kind))
        for kind in ("png", "jpeg", "gif", "bmp", "tiff", "webp")
    ),
    *(
        ("pickle", pickle.dumps(thing, protocol))
        for thing in (FRAME, TABLE)
        for protocol in (0, 2, 5)
    ),
    ("R data", gzip.compress(b"RDX3\nX\n\0\0\0\3")),
    ("R data", gzip.compress(b"X\n\0\0\0\3\0\4")),
    ("HDF5", b"\x89HDF\r\n\x1a\n" + bytes(99)),
    ("'-v7'", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM"),
    ("tar", saved(tar)),
    ("notebook", b'{\n "cells": [{"cell_type": "code"}], "nbformat": 4}'),
    ("binary data", np.linspace(0, 1, 99).tobytes()),
    ("binary data", np.random.default_rng(0).bytes(999)),
]


@pytest.mark.parametrize(("kind", "content"), OTHERS, ids=[kind for kind, _ in OTHERS])
def test_anything_else_is_refused_by_what_it_is(kind, content):
    with pytest.raises(ValueError, match=kind) as refusal:
        nl.read(content)
    assert "encoding" not in str(refusal.value)


def test_a_cell_merged_down_an_ods_sheet_belongs_to_each_row(table):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def cell(text, more=""):
        start = f'<table:table-cell office:value-type="string" {more}>'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    rows = row(cell("area"), cell("n")) + row(
        cell("North", 'table:number-rows-spanned="2"'), cell(1)
    )
    rows += row("<table:covered-table-cell/>", cell(2)) + row("<table:table-cell/>", cell(5))
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"'
        for n in ("office", "table", "text")
    )
    sheet = (
        f'<office:spreadsheet><table:table table:name="A">{rows}</table:table></office:spreadsheet>'
    )
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f"<office:document {' '.join(spaces)}>{sheet}</office:document>",
    }
    assert table(zipped(members)) == {"area": ["North", "North", None], "n": [1, 2, 5]}
