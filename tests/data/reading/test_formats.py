"""Places, containers and the choice of rows and columns."""

import base64
import bz2
import datetime as dt
import gzip
import io
import lzma
import socket
import socketserver
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import numpy as np
import openpyxl
import pandas as pd
import pytest

import nblab as nl

CSV = b"a,b,c\n1,2,x\n3,4,y\n5,6,x\n"
TABLE = {"a": [1, 3, 5], "b": [2, 4, 6], "c": ["x", "y", "x"]}


def saved(save, *values, **named):
    file = io.BytesIO()
    save(file, *values, **named)
    return file.getvalue()


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@contextmanager
def serving(handler):
    with socketserver.TCPServer(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()


class Web(BaseHTTPRequestHandler):
    def do_GET(self):
        login = "Basic " + base64.b64encode(b"ann:sesame").decode()
        private = self.path == "/private.csv" and self.headers["Authorization"] == login
        self.send_response(200 if private or self.path in ("/my%20t.csv", "/cut.csv") else 404)
        self.send_header("Content-Length", len(CSV) + 6 * (self.path == "/cut.csv"))
        self.end_headers()
        self.wfile.write(CSV)

    def log_message(self, *_):
        pass


class Ftp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        with socket.create_server(("127.0.0.1", 0)) as passive:
            port = divmod(passive.getsockname()[1], 256)
            for line in self.rfile:
                if line.startswith(b"RETR"):
                    self.wfile.write(b"150 sending\r\n")
                    with passive.accept()[0] as connection:
                        connection.sendall(CSV)
                    self.wfile.write(b"226 sent\r\n")
                    return
                pasv = line.startswith(b"PASV")
                self.wfile.write(b"227 (127,0,0,1,%d,%d)\r\n" % port if pasv else b"200 ok\r\n")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_http():
    with serving(Web) as host:
        assert nl.read(f"http://{host}/my t.csv").frame.to_dict("list") == TABLE
        with pytest.raises(ValueError, match="404"):
            nl.read(f"http://{host}/other.csv")
        with pytest.raises(ValueError, match="broke off"):
            nl.read(f"http://{host}/cut.csv")


def test_a_password_is_used_but_never_shown():
    with serving(Web) as host:
        data = nl.read(f"http://ann:sesame@{host}/private.csv")
        assert len(data.reload()) == 3
    assert data.source.code() == f"nl.read('http://{host}/private.csv')"
    assert "sesame" not in repr(data) + repr(data.source) + data.code()


def test_ftp():
    with serving(Ftp) as host:
        assert nl.read(f"ftp://{host}/t.csv").frame.to_dict("list") == TABLE


def test_what_is_no_place_is_refused(tmp_path):
    for place, cause in [
        (tmp_path / "none.csv", "does not exist"),
        (tmp_path, "not a file"),
        (f"file://{tmp_path}/none.csv", "http, https and ftp"),
        (pd.DataFrame(TABLE), "nl.Data"),
    ]:
        with pytest.raises(ValueError, match=cause):
            nl.read(place)


def test_uploads_and_open_files_can_be_read_again(tmp_path):
    (tmp_path / "t.csv").write_bytes(CSV)
    with (tmp_path / "t.csv").open("rb") as file:
        opened = nl.read(file)
    for data in (
        opened,
        nl.read(memoryview(CSV), name="t.csv"),
        nl.read(io.StringIO(CSV.decode())),
    ):
        assert data.reload().frame.to_dict("list") == TABLE
    assert opened.source.name == "t.csv"


def test_a_path_is_read_again_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_bytes(CSV)
    data = nl.read("t.csv", np.int64(2), rows=slice(1, None), inputs=range(1), scale=None)
    assert data.source.code().startswith("nl.read('t.csv', target=2")
    (tmp_path / "t.csv").write_bytes(CSV + b"7,8,y\n")
    monkeypatch.chdir(tmp_path.parent)
    for again in (data.reload(), eval(data.source.code())):
        assert again.frame["a"].tolist() == [3, 5, 7]
        assert (list(again.inputs), list(again.targets)) == (["a"], ["c"])


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, lambda content: zipped(t=content)]
)
def test_compressed_files(table, advice, pack):
    assert table(pack(CSV)) == TABLE
    advice(pack(CSV)[:-12], "damaged, cut short")


def test_bombs_are_refused(advice):
    advice(gzip.compress(b"0\n" * 500_000) * 150, "unpack to more than")
    advice(zipped(t=b"0" * 101_000_000), "unpack to more than")
    book = workbook(data=[["a"], [1]])
    book["data"]["XFD1048576"] = 1
    advice(saved(book.save), "stray far-off cell")


def test_sheets(table, advice):
    day = dt.datetime(2024, 2, 1)
    rows = [[], [None, "when", "size", "zip"], [None, day, 1.234, "02134"], [None, day, "2,5", "1"]]
    content = saved(workbook(About=[["Read me"], ["By", "us"]], Data=rows).save)
    expected = {"when": [day, day], "size": [1.234, 2.5], "zip": ["02134", "1"]}
    assert table(content) == table(content, sheet="data") == table(content, sheet=1) == expected
    assert nl.read(content).source.sheets == ("About", "Data")
    advice(content, r"Choose from \['About', 'Data'\]", sheet="Other")
    advice(b"\xd0\xcf\x11\xe0" + bytes(600), "damaged")


def test_parquet_keeps_types_and_a_named_index(table, advice):
    content = saved(pd.DataFrame(TABLE).set_index("a").to_parquet)
    assert table(content) == TABLE
    advice(content[:-20], "damaged")


def test_numpy_files(table, advice):
    x, y = np.arange(12.0).reshape(3, 2, 2), np.array([0, 1, 0])
    assert table(saved(np.save, x))["x3"] == [3, 7, 11]
    assert list(nl.read(saved(np.savez, X=x, y=y)).targets) == ["y"]
    assert table(saved(np.save, pd.DataFrame(TABLE)[["a"]].to_records(index=False))) == {
        "a": [1, 3, 5]
    }
    uneven = saved(np.savez, y=y, other=y[:2])
    advice(uneven, "differ in length")
    assert table(uneven, sheet="y") == {"y": [0, 1, 0]}
    advice(saved(np.save, np.array([{}, None])), "Python objects")
    advice(saved(np.savez, x=np.array([{}, None])), "Python objects")


def test_fann(table, advice):
    xor = "4 2 1\n0 0\n0\n0 1\n1\n1 0\n1\n1 1\n0\n"
    assert table(xor) == {"x0": [0, 0, 1, 1], "x1": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
    data = nl.read(xor.encode())
    assert list(data.targets) == ["y"]
    assert not data.choose(target=[]).reload().targets
    advice(xor[:-6], "promises 4 examples")


def test_rows_columns_and_targets(table):
    assert table(CSV, rows=range(1, 3), columns=slice("b", "c")) == {"b": [4, 6], "c": ["y", "x"]}
    assert table(CSV, rows=[0], columns=[-1, "A"]) == {"c": ["x"], "a": [1]}
    assert list(nl.read(CSV, [0, "b"]).targets) == ["a", "b"]
    assert not nl.read(CSV).targets


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"target": "cc"}, "Did you mean 'c'"),
        ({"target": 3}, "from 0 to 2"),
        ({"rows": range(10**12)}, "3 rows"),
        ({"rows": (0, 2)}, "range"),
        ({"decimal": ";"}, "decimal must be"),
        ({"lines": (3, 1)}, "lines must be"),
        ({"header": 0}, "header must be"),
        ({"sheet": 0}, "for workbooks"),
        ({"encoding": "runes"}, "no encoding"),
    ],
)
def test_bad_arguments(advice, arguments, cause):
    advice(CSV, cause, **arguments)


def test_targets_from_a_second_file(tmp_path):
    x, y = tmp_path / "x.csv", tmp_path / "y.csv"
    x.write_bytes(CSV)
    y.write_text("0.5\n0.25\n1\n")
    data = nl.read(x, target_file=y, rows=range(1, 3))
    assert (list(data.targets), data.frame["y"].tolist()) == (["y"], [0.25, 1])
    assert eval(data.source.code()).frame.equals(data.frame)
    y.write_text("a,p,q\n1,7,0\n3,8,0\n5,9,1\n")
    assert list(nl.read(x, "p", target_file=y).inputs) == ["a", "b", "c"]
    for text, cause in [("a,p\n5,9\n3,8\n1,7\n", "another order"), ("p\n1\n2\n", "has 2")]:
        y.write_text(text)
        with pytest.raises(ValueError, match=cause):
            data.reload()


def test_a_cell_merged_down_belongs_to_each_row_but_a_blank_stays_a_gap(table):
    rows = [["region", "shop", "n"], ["North", "a", 1], [None, "b", 2], [None, "Total", 3]]
    rows += [["South", "c", 5], [None, "d", 6], [None, "Total", 11], [None, "e", 7]]
    book = workbook(sales=[[], *([None, *row] for row in rows)])
    for cells in ("B3:B5", "B6:B8"):
        book["sales"].merge_cells(cells)
    found = table(saved(book.save))
    assert found["region"] == ["North", "North", "South", "South", None]
    assert found["n"] == [1, 2, 5, 6, 7]


def test_per_cent_cells_agree_with_their_csv(tmp_path):
    book = openpyxl.Workbook()
    for row in (["n", "share"], [1, 0.125], [2, 0.5], [4, -0.03]):
        book.active.append(row)
        book.active.cell(book.active.max_row, 2).number_format = "0.0%"
    book.save(tmp_path / "t.xlsx")
    (tmp_path / "t.csv").write_text("n,share\n1,12.5%\n2,50.0%\n4,-3.0%\n")
    frames = [nl.read(tmp_path / name).frame for name in ("t.xlsx", "t.csv")]
    assert frames[0]["share"].tolist() == frames[1]["share"].tolist() == [0.125, 0.5, -0.03]
