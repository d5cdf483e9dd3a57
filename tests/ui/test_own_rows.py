"""Try a row and the forecast, on tables with prices, dates and blank targets."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.dates import date2num

import nblab as nl
from nblab.ui.core import theme
from nblab.ui.core.plots import INK
from tests.ui import experiments
from tests.ui.panels import drawn, gesture, text_of

pytestmark = pytest.mark.filterwarnings("ignore:.*left out because their target")
MONTHS = pd.date_range("2015-01-01", periods=80, freq="MS")


@pytest.fixture
def houses():
    rows = np.arange(200)
    frame = pd.DataFrame({"sold": pd.date_range("2020-01-01", periods=200)[rows * 77 % 200]})
    frame = frame.assign(plot=15_000.0 + 7 * rows, kind=np.where(rows % 2, "flat", "house"))
    frame["price"] = np.where(rows == 9, np.nan, 200_000 + 30 * rows)
    frame.loc[11, ["sold", "plot", "kind"]] = None
    return experiments.chain(nl.Data(frame, target="price"), nl.Linear())


def shown(view):
    return {c["label"]: c.get("text", c["value"]) for c in view.widget.controls}


def test_a_row_has_the_number_that_it_has_in_the_table(houses):
    view, table = nl.TryARow(houses), houses.predictions()
    for row in (9, 11, 150, 199, int(houses.rows("validation").index[0])):
        view.row = row
        assert view.answer == pytest.approx(table["predicted price"][row], rel=1e-6)
        assert view.frame["answers"][0][1] == f"{view.answer:,.0f}"
    view.row = 150
    assert (shown(view)["plot"], shown(view)["sold"]) == ("16,050", "2020-05-30")


def test_values_and_dates_are_typed_even_beyond_the_sliders(houses):
    view = nl.TryARow(houses, row=11)
    gesture(view, "slide", "plot", "203,060")
    gesture(view, "slide", "sold", "2021-03-04")
    row = houses.data.frame[11:12].assign(plot=203_060, sold=pd.Timestamp("2021-03-04"))
    assert view.answer == houses.predict(row).iloc[0]
    for column, typed, said in (("plot", "big", "a number"), ("sold", "1/2/21", "year first")):
        gesture(view, "slide", column, typed)
        assert said in text_of(view)
    assert (shown(view)["plot"], shown(view)["sold"]) == ("203,060", "2021-03-04")


def rising(blank=(), order=1, **columns):
    sales = pd.Series(100 + 5 * np.arange(80.0) + np.sin(np.arange(80)))
    frame = pd.DataFrame(columns | {"sales": sales.mask(sales.index.isin(blank))})
    data = nl.Data(frame[::order], target="sales", inputs=[]) | nl.Windows(4)
    exp = experiments.chain(data, nl.Linear())
    exp.train(300)
    return exp, frame


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("blank", [(), (30, 31, 70), range(74, 80)])
def test_the_forecast_and_the_series_lie_at_their_dates(blank, order):
    exp, frame = rising(blank, order, month=MONTHS)
    view = nl.Forecast(exp, start="end of data", steps=60)
    days, values = drawn(view, "line", INK).T
    np.testing.assert_allclose(values, frame.set_index(date2num(MONTHS)).sales[days])
    forecast, ahead = exp.forecast(60), drawn(view, "line", theme.GREEN)
    np.testing.assert_allclose(ahead, np.column_stack([date2num(forecast.index), forecast]))
    assert values.max() * 1.2 < forecast.max() <= view.plot.up["high"]
    assert (view.plot.across["name"], "2020" in view.plot.across["labels"]) == ("month", True)

    view.start = "end of training"
    known = frame[frame.month <= exp.data.frame.month.iloc[exp.rows("train").index].max()]
    forecast, ahead = exp.forecast(60, known), drawn(view, "line", theme.GREEN)
    np.testing.assert_allclose(ahead, np.column_stack([date2num(forecast.index), forecast]))


def test_without_dates_blank_targets_keep_their_rows():
    exp, frame = rising((30, 31, 70, 78, 79))
    view = nl.Forecast(exp, start="end of data")
    rows, values = drawn(view, "line", INK).T
    np.testing.assert_allclose(values, frame.sales[rows.astype(int)])
    assert drawn(view, "line", theme.GREEN)[0, 0] == 80


def test_of_several_sequences_the_last_is_shown_at_its_years():
    shops = {"shop": ["a", "b"] * 40, "year": np.arange(80) // 2 + 1980}
    frame = pd.DataFrame(shops | {"sales": np.arange(80.0) % 7 + np.arange(80) % 2 * 10})
    data = nl.Data(frame, target="sales", inputs=[], sequences="shop") | nl.Windows(3)
    view = nl.Forecast(exp := experiments.chain(data, nl.Linear()), steps=2)
    np.testing.assert_allclose(drawn(view, "line", INK)[:, 1], frame.sales[7::2])
    years = date2num(pd.to_datetime(["2020", "2021"]))
    ahead = np.column_stack([years, exp.forecast(2)["b"]])
    np.testing.assert_allclose(drawn(view, "line", theme.GREEN), ahead)
