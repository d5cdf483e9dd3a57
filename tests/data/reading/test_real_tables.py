"""Files found in the wild, against what is known to be in them."""

import json

import numpy as np
import pandas as pd
import pytest

import nblab as nl

TABLES = """montreal_bikes.csv ibovespa.csv ipea_minimum_wage.csv destatis_households.csv
destatis_births.csv nhs_admissions_utf16.csv auto-mpg.data heathrow_weather.txt world_bank_gdp.csv
sao_paulo_beer.csv elnino.dat algerian_fires.csv concrete.xls un_energy.xls r_datasets.xlsx
german_states_covid.ods"""
ALSO_FAIR = {"ibovespa.csv": {5, 6}, "algerian_fires.csv": {9}}


def agrees(frame, truth, also_fair=frozenset()):
    assert frame.shape == (truth["rows"], truth["columns"])
    expected_names = truth["column_names"] or []
    for position, (name, expected) in enumerate(zip(frame, expected_names, strict=False)):
        if expected in expected_names[:position]:
            assert name.startswith(expected)
        elif expected:
            assert name == expected
    empty = [i for i, name in enumerate(frame) if frame[name].isna().all()]
    assert empty == truth.get("empty_columns", [])
    numeric = {i for i, dtype in enumerate(frame.dtypes) if dtype.kind in "if"}
    assert numeric - set(empty) - also_fair == set(truth["numeric_columns"])
    column = frame.iloc[:, truth["sum"]["column"]]
    assert column.sum() == pytest.approx(truth["sum"]["value"], rel=1e-6)
    assert column.count() == truth["sum"].get("count", truth["rows"])


@pytest.mark.filterwarnings("ignore:algerian")
@pytest.mark.parametrize("name", TABLES.split())
def test_a_table_agrees_with_its_truth(shared, name):
    truth = json.loads((shared / "tables/truth.json").read_text("utf-8"))[name]
    path = shared / "tables" / name
    agrees(nl.read(path).frame, truth, ALSO_FAIR.get(name, set()))
    for sheet, sheet_truth in truth.get("other_sheets", {}).items():
        agrees(nl.read(path, sheet=sheet).frame, sheet_truth)


def test_dates_and_thousands_in_real_files(shared):
    tables = shared / "tables"
    index = nl.read(tables / "ibovespa.csv").frame
    assert index.iloc[0].tolist()[:2] == [pd.Timestamp("2024-06-28"), 123907]
    assert index["Vol."][0] == pytest.approx(9.07e9)
    bikes = nl.read(tables / "montreal_bikes.csv").frame
    assert list(bikes["Date"]) == list(pd.date_range("2012-01-01", periods=310))
    wages = nl.read(tables / "ipea_minimum_wage.csv").frame
    assert list(wages["Data"]) == list(pd.date_range("1940-07", periods=1014, freq="MS"))
    assert nl.read(tables / "sao_paulo_beer.csv").frame.iloc[0, -1] == 25461


@pytest.mark.parametrize(
    "name",
    [
        "penguins.csv",
        "penguins_raw.csv",
        "titanic.csv",
        "sonar_train.csv",
        "sunspots_yearly.csv",
        "monks-1.train",
        "monks-2.test",
        "santafe_laser.txt",
    ],
)
def test_a_clean_file_reads_as_pandas_reads_it(shared, name):
    path = shared / "classic" / name
    data = nl.read(path)
    dates = ["Date Egg"] if "raw" in name else None
    expected = pd.read_csv(path, header=0 if name.endswith("csv") else None, parse_dates=dates)
    assert not data.source.left_out
    expected = expected.map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
    expected = expected.set_axis(data.frame.columns, axis=1)
    pd.testing.assert_frame_equal(data.frame, expected, check_dtype=False)


@pytest.mark.parametrize(
    ("name", "rows", "inputs", "targets"),
    [
        ("classic/fann/xor.data", 4, 2, 1),
        ("classic/fann/robot.test", 594, 48, 3),
        ("classic/fann/two-spiral.train", 193, 2, 1),
        ("classic/fann/mushroom.train.gz", 4062, 125, 2),
        ("proben1/glass1.dt", 214, 9, 6),
    ],
)
def test_training_files_know_their_targets(shared, name, rows, inputs, targets):
    data = nl.read(shared / name)
    assert data.frame.shape == (rows, inputs + targets)
    assert list(data.targets) == list(data.frame.columns[inputs:])
    assert np.isfinite(data.frame.to_numpy()).all()
