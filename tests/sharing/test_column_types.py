"""A table of any types comes back from a file as it was, or is refused by column at saving."""

import datetime as dt
import enum
import json
from collections import namedtuple
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dateutil import tz

import nblab as nl
from nblab.sharing.format import checksums, dataframes
from tests.sharing.column_types import ROWS, columns, objects

COLUMNS = {seed: columns(seed) for seed in range(4)}
NAMES = list(COLUMNS[0])
BASE = pd.DataFrame({"x": np.sin(np.arange(ROWS)), "y": np.cos(np.arange(ROWS))})
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(frame, target="y", **choice):
    data = nl.Data(frame, target=target, **choice)
    exp = nl.Experiment(nl.Net(nl.Input(), nl.Linear()), data, validation=0)
    exp.train(2)
    return exp


def assert_same_table(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    for place in np.flatnonzero([kind == np.dtype(object) for kind in expected.dtypes]):
        a, b = (each.iloc[:, place] for each in (found, expected))
        assert list(map(type, a)) == list(map(type, b))


def assert_comes_back(exp):
    frame = exp.data.frame
    nl.save(exp, "a.nblab")
    nl.save(exp, "bare.nblab", data=False)
    loaded = nl.load("a.nblab")
    assert_same_table(loaded.data.frame, frame)
    assert checksums.checksum(loaded.data) == checksums.checksum(exp.data)
    np.testing.assert_array_equal(loaded.predict(loaded.data.frame), exp.predict(frame))
    bare = nl.load("bare.nblab", data=loaded.data)
    for each in (exp, loaded, bare):
        each.train(1)
    assert loaded.latest["error"] == bare.latest["error"] == exp.latest["error"]


@pytest.mark.parametrize("name", NAMES)
def test_a_column_comes_back_with_its_checksum_and_predictions(name):
    for seed in (0, 1):
        frame = BASE.assign(odd=COLUMNS[seed][name])
        assert_comes_back(trained(frame, inputs=["x"]))
        try:
            exp = trained(frame)
        except (ValueError, AttributeError):  # No net learns from lists, say, or sparse dates.
            continue
        assert_comes_back(exp)


@pytest.mark.parametrize("name", NAMES)
def test_a_checksum_tells_two_columns_of_a_type_apart(name):
    sums = {checksums.checksum(nl.Data(BASE.assign(odd=COLUMNS[seed][name]))) for seed in (0, 2)}
    assert len(sums) == (1 if name == "arrow null" else 2)


UNINDEXABLE = {"float16", "S3"}


@pytest.mark.parametrize("name", [name for name in NAMES if name not in UNINDEXABLE])
def test_an_index_comes_back(name):
    column = COLUMNS[3][name]
    index = pd.Index(column, dtype=column.dtype, name="key", tupleize_cols=False)
    assert_comes_back(trained(BASE.set_axis(index)))


@pytest.mark.parametrize("seed", range(20))
def test_a_random_table_with_a_random_multi_index_comes_back(seed):
    random, found = np.random.default_rng(seed), COLUMNS[seed % 4]
    frame = BASE.assign(**{name: found[name] for name in random.choice(NAMES, 6).tolist()})
    levels = random.choice(["int8", "zoned", "period[M]", "text", "Decimal", "interval"], 2)
    index = pd.MultiIndex.from_arrays([COLUMNS[0][name] for name in levels], names=[1, None])
    rows = np.sort(random.choice(ROWS, 16, replace=False))
    assert_comes_back(trained(frame.set_axis(index).iloc[rows], inputs=["x"]))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(ROWS, name=0),
        pd.RangeIndex(3 * ROWS, 0, -3),
        pd.Index(np.arange(ROWS, dtype=float)),
        pd.MultiIndex.from_arrays([range(ROWS)]),
        pd.date_range("2024-03-20", periods=ROWS, freq="B", tz="Europe/Paris"),
        pd.timedelta_range(0, periods=ROWS, freq="15min"),
    ],
)
def test_an_index_keeps_its_name_type_and_frequency(index):
    assert_comes_back(trained(BASE.set_axis(index)))


HEADERS = [
    pd.MultiIndex.from_tuples([("in", 1), ("out", 2)], names=["side", "number"]),
    pd.Index(["x", "y"], name="quantity"),
    pd.Index(["x", 1], dtype=object),
    pd.Index([0.5, 1.5]),
    pd.RangeIndex(2),
    pd.CategoricalIndex(["x", "y"]),
    pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo"),
    pd.Index([dt.date(2024, 1, 1), dt.date(2024, 1, 2)]),
    pd.Index([dt.time(1), Decimal("1.5")]),
    pd.interval_range(0, 2),
    pd.period_range("2024-01", periods=2, freq="M"),
    pd.timedelta_range(0, periods=2, freq="h"),
    pd.Index([None, True]),
]


@pytest.mark.parametrize("header", HEADERS)
def test_column_names_come_back(header):
    assert_comes_back(trained(BASE.set_axis(header, axis=1), target=-1))


@pytest.mark.parametrize("name", [b"y", 1j, pd.NA, dt.timedelta(1), frozenset("y"), ("y", b"")])
@pytest.mark.parametrize("data", [True, False])
def test_a_column_name_that_would_not_come_back_is_refused(name, data):
    header = pd.Index(objects(["x", name]), dtype=object, tupleize_cols=False)
    with pytest.raises(ValueError, match="cannot be saved under that name"):
        nl.save(trained(BASE.set_axis(header, axis=1), target=-1), "a.nblab", data)


@pytest.mark.parametrize("zone", [tz.gettz("America/Denver"), tz.tzoffset(None, 3600), tz.UTC])
def test_a_zone_from_dateutil_keeps_the_local_clock(zone):
    moments = pd.date_range("2024-03-01", periods=ROWS, freq="31h", tz=zone)
    nl.save(exp := trained(BASE.assign(when=moments)), "a.nblab")
    loaded = nl.load("a.nblab")
    assert list(map(str, loaded.data.frame.when)) == list(map(str, moments))
    np.testing.assert_array_equal(loaded.predict(loaded.data.frame), exp.predict(exp.data.frame))


@pytest.mark.parametrize("kind", [object, "string[python]"])
def test_texts_that_differ_after_a_nul_or_in_half_a_character_stay_apart(kind):
    for texts in (["a\0b", "a\0c"], ["\ud800", "\ud801"]):
        column = pd.Series(texts * (ROWS // 2), dtype=kind)
        assert_comes_back(trained(BASE.assign(odd=column), inputs=["x"]))


class Colour(enum.StrEnum):
    RED = "red"


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize(
    "cell",
    [
        object(),
        print,
        frozenset("ab"),
        Colour.RED,
        namedtuple("Pair", "a b")(1, 2),
        [{"a": object()}],
        nested(200),
        pd.DataFrame({"a": [1]}),
        dt.datetime(2024, 7, 1, tzinfo=tz.tzstr("AAA3BBB")),
    ],
    ids=lambda cell: type(cell).__name__,
)
def test_what_would_not_come_back_is_refused_by_column(cell):
    exp = trained(BASE.assign(odd=objects([cell] * ROWS)), inputs=["x"])
    with pytest.raises(ValueError, match="Column 'odd' cannot be saved.*data=False"):
        nl.save(exp, "a.nblab")
    assert not list(Path().iterdir())
    nl.save(exp, "a.nblab", data=False)
    assert nl.load("a.nblab", data=exp.data).latest == pytest.approx(exp.latest, nan_ok=True)


def test_a_checkpoint_refuses_such_a_column_at_the_start_unless_it_leaves_the_rows_out():
    exp = trained(BASE.assign(odd=object()), inputs=["x"])
    exp.use(nl.Checkpoint("a.nblab"))
    with pytest.raises(ValueError, match="Column 'odd' cannot be saved"):
        exp.train(1)
    exp.use(nl.Checkpoint("a.nblab", data=False))
    exp.train(1)
    assert nl.load("a.nblab").epoch == 3


def test_an_index_that_would_not_come_back_is_refused_by_name():
    exp = trained(BASE.set_axis(pd.Index([object()] * ROWS, name="key")))
    with pytest.raises(ValueError, match="The index 'key' cannot be saved: it holds a value"):
        nl.save(exp, "a.nblab")


def test_a_decimal_column_that_version_1_wrote_opens():
    labels, dtype = [Decimal("1.50")], "decimal128(10, 2)[pyarrow]"
    column = dataframes.column_of({"codes": np.int8([0, -1]), "labels": labels, "dtype": dtype})
    assert column.tolist() == [Decimal("1.50"), None]


def test_a_damaged_arrow_column_is_refused_or_whole():
    whole = dataframes.column_parts(COLUMNS[1]["arrow large list"])["arrow"]
    refused = 0
    for place in range(0, len(whole), 4):
        damaged = whole.copy()
        damaged[place] ^= 0x7F
        try:
            dataframes.column_of({"arrow": damaged}).tolist()
        except (ValueError, OSError, NotImplementedError, LookupError, TypeError):
            refused += 1
    assert refused > 50


def test_checksums_are_those_of_the_released_version():
    """The file holds what nblab 0.1.0 gave, for each column that it could sum."""
    released = json.loads((Path(__file__).with_name("released") / "checksums.json").read_text())
    found = {
        name: checksums.checksum(nl.Data(BASE.round(3).assign(odd=COLUMNS[1][name])))
        for name in released
    }
    assert found == released
