import numpy as np
import pandas as pd
import pytest

import nblab as nl

pytestmark = pytest.mark.filterwarnings("ignore:.*left out because their target")
MONTHS = pd.date_range("2015-01-01", periods=60, freq="MS")
SALES = 100 + np.arange(60.0) + 5 * np.sin(np.arange(60))


def houses(rows=200, seed=0):
    area = np.random.default_rng(seed).uniform(40, 200, rows).round(3)
    frame = pd.DataFrame({"id": range(1000, 1000 + rows), "area": area, "price": 2000 * area})
    return frame.assign(price=frame.price.mask(frame.id % 40 == 7))


def fitted(data, last=nl.Linear, **settings):
    exp = nl.Experiment(nl.Net(nl.Input(), last()), data, **settings)
    exp.train(2)
    return exp


def test_every_row_is_there_in_order_with_its_columns_and_its_side():
    frame = houses().set_axis([7] * 200)
    exp = fitted(nl.Data(frame, target="price"))
    table = exp.predictions()
    assert list(table) == ["id", "area", "price", "predicted price", "split"]
    pd.testing.assert_frame_equal(table[list(frame)], frame)
    np.testing.assert_array_equal(table["predicted price"], exp.predict(frame))
    sides = {"training": exp.rows("train").index, "validation": exp.rows("validation").index}
    for side, rows in (sides | {"new": np.flatnonzero(frame.price.isna())}).items():
        assert np.flatnonzero(table.split == side).tolist() == sorted(rows)


def test_classes_come_with_their_probability_and_no_column_is_overwritten():
    frame = nl.samples.iris().frame.assign(split="mine")
    exp = fitted(nl.Data(frame, target="species"), nl.Softmax)
    table = exp.predictions()
    assert list(table)[-4:] == ["split", "predicted species", "probability", "split.1"]
    assert set(table.split) == {"mine"}
    assert table["predicted species"].tolist() == exp.predict(frame).tolist()
    np.testing.assert_allclose(table.probability, exp.predict(frame, True).max(axis=1))


def test_a_second_file_keeps_its_empty_rows_and_learned_rows_are_not_called_new(tmp_path):
    exp = fitted(nl.Data(houses(), target="price"))
    (tmp_path / "new.csv").write_text("note,area\na,50\n,\nb,70\n")
    table = exp.predictions(nl.read(tmp_path / "new.csv", like=exp))
    assert table.area.fillna(0).tolist() == [50, 0, 70]
    assert table["predicted price"].notna().all()
    assert set(table.split) == {"new"}
    learned = exp.data.frame.iloc[exp.rows("train").index[:5]]
    mixed = exp.predictions(pd.concat([learned, houses(5, seed=1)]))
    assert mixed.split.tolist() == ["training"] * 5 + ["new"] * 5


def test_separate_validation_and_test_rows_are_called_so():
    data, validation, test = (nl.Data(houses(7, seed), target="price") for seed in range(3))
    exp = fitted(data, validation=validation, test=test)
    sides = [set(exp.predictions(rows).split) for rows in (None, validation, test)]
    assert sides == [{"training"}, {"validation"}, {"test"}]


@pytest.mark.parametrize(
    ("when", "coming"),
    [
        ({"month": MONTHS}, {"month": pd.to_datetime(["2020-01-01", "2020-02-01"]).tolist()}),
        ({"year": MONTHS.year, "month": MONTHS.month}, {"year": [2020] * 2, "month": [1, 2]}),
        ({"year": range(1960, 2020)}, {"year": [2020, 2021]}),
        ({"month": MONTHS.strftime("%Y-%m")}, {"month": ["2020-01", "2020-02"]}),
        ({}, {}),
    ],
)
def test_a_forecast_follows_the_rows_with_its_dates(when, coming):
    exp = fitted(nl.Data(when | {"sales": SALES}, target="sales", inputs=[]) | nl.Windows(4))
    table = exp.predictions(ahead=2)
    held = len(exp.rows("validation"))
    assert table.split.tolist() == ["training"] * (60 - held) + ["validation"] * held + ["new"] * 2
    np.testing.assert_array_equal(table["predicted sales"][60:], exp.forecast(2))
    assert table[60:][list(coming)].to_dict("list") == coming
    assert table.sales[60:].isna().all()


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_forecast_continues_an_index_of_dates_and_each_named_sequence(zone):
    days = pd.date_range("2024-01-01", periods=61, tz=zone)
    exp = fitted(nl.Data(pd.DataFrame({"sales": SALES}, days[:60])) | nl.Windows(4))
    assert exp.predictions(ahead=1).index.tolist() == days.tolist()
    shops = pd.concat(
        pd.DataFrame({"shop": shop, "day": days[:60], "sales": SALES + n})
        for n, shop in enumerate(("north", "south"))
    )
    exp = fitted(nl.Data(shops, target="sales", inputs=[], sequences="shop") | nl.Windows(4))
    future = exp.predictions(ahead=1)[120:]
    assert future[["shop", "day"]].to_numpy().tolist() == [["north", days[60]], ["south", days[60]]]


def test_arrays_and_nets_without_a_target_have_a_table_too():
    x = np.random.default_rng(0).random((30, 2, 2))
    exp = fitted(nl.Data(x, x.sum(axis=(1, 2))))
    np.testing.assert_allclose(exp.predictions()["predicted y"], exp.predict(x), rtol=1e-5)
    exp = fitted(nl.Data(x.reshape(30, 4)), lambda: nl.Sanger(2))
    np.testing.assert_allclose(exp.predictions().iloc[:, 4:6], exp.predict(x.reshape(30, 4)), 1e-5)
    with pytest.raises(ValueError, match="For arrays, use predict"):
        exp.predictions(x)


@pytest.mark.parametrize("order", [1, -1])
def test_blank_targets_at_the_end_of_a_series_are_forecast(order):
    frame = pd.DataFrame({"month": MONTHS, "sales": np.where(np.arange(60) < 54, SALES, np.nan)})
    exp = fitted(nl.Data(frame[::order], target="sales", inputs=[]) | nl.Windows(4))
    wanted = exp.forecast(9, after=frame[:54])
    pd.testing.assert_series_equal(exp.forecast(3), wanted[6:], check_freq=False)
    table = exp.predictions(ahead=3).sort_values("month")[54:]
    np.testing.assert_allclose(table["predicted sales"], wanted, rtol=1e-6)
    assert table.month.tolist() == wanted.index.tolist()
