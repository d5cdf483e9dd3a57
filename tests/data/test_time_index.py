import numpy as np
import pandas as pd
import pytest

import nblab as nl

DAYS = pd.DataFrame({"date": pd.date_range("2020", periods=60), "shop": "A", "y": np.arange(60.0)})
NEWEST_FIRST = DAYS[::-1]
SHOPS = pd.concat([DAYS.assign(shop=shop) for shop in "ABC"], ignore_index=True)


def targets_in_order(frame, **named):
    data = nl.Data(frame, target="y", inputs=[], **named) | nl.Windows(2)
    return frame.y.to_numpy()[data.prepare(validation=0).train.index].tolist()


@pytest.mark.parametrize(
    "frame",
    [
        NEWEST_FIRST.set_index(["shop", "date"]),
        NEWEST_FIRST.set_index(NEWEST_FIRST.date.astype(str))[["y"]],
        NEWEST_FIRST.set_index(NEWEST_FIRST.date.dt.date)[["y"]],
        NEWEST_FIRST.assign(date=DAYS.date.mask(DAYS.y == 20)),
        pd.concat([DAYS[30:], DAYS[:31]]),
        pd.concat([DAYS, DAYS[40:41]]).sample(frac=1, random_state=0),
    ],
)
def test_a_series_is_taken_oldest_first(frame):
    assert targets_in_order(frame) == sorted(frame.y)[2:]


def test_so_is_a_sequence_that_lacks_a_date():
    frame = NEWEST_FIRST.assign(date=DAYS.date.mask(DAYS.y == 20))
    assert targets_in_order(frame, sequences="shop") == sorted(frame.y)[2:]


def test_several_series_are_not_taken_for_one():
    with pytest.raises(ValueError, match=r"3 series and not one.*sequences='shop'"):
        targets_in_order(SHOPS)
    by_date = SHOPS.sort_values("date", kind="stable")
    for frame in (
        by_date,
        by_date.assign(shop=by_date.shop.map(ord)),
        by_date.assign(shop=["S1", "S2", "S3"] * 60),
    ):
        with pytest.raises(ValueError, match="sequences='shop'"):
            targets_in_order(frame)
    with pytest.raises(ValueError, match=r"reset_index.*sequences=180"):
        targets_in_order(by_date.set_index(["date", "shop"]))
    assert targets_in_order(by_date, sequences=180) == by_date.y.tolist()[2:]


@pytest.mark.filterwarnings("error")
def test_one_series_with_repeated_dates_passes_as_it_is():
    one = nl.Data(SHOPS, target="y") | nl.Filter(lambda rows: rows.shop == "B") | nl.Windows(2)
    assert one.prepare(validation=0).train.index.tolist() == list(range(62, 120))
    hours = pd.DataFrame({"date": DAYS.date.repeat(4).array, "hour": [0, 6, 12, 18] * 60})
    assert targets_in_order(hours.assign(y=np.arange(240.0))) == list(range(2, 240))
    born = DAYS.assign(date=DAYS.date[np.arange(60) * 7 % 5].to_numpy())
    assert targets_in_order(born) == list(range(2, 60))


@pytest.mark.parametrize(
    "dates",
    [
        NEWEST_FIRST.date.astype("date32[pyarrow]"),
        NEWEST_FIRST.date.astype("timestamp[s][pyarrow]"),
        NEWEST_FIRST.date.astype(str) + np.resize(["T12:00:00+0100", "T12:00:00+0200"], 60),
    ],
)
def test_an_index_of_arrow_dates_or_of_several_zones_is_a_clock(dates):
    assert targets_in_order(NEWEST_FIRST.set_index(dates)[["y"]]) == list(range(2, 60))


@pytest.mark.filterwarnings("error")
def test_odd_indexes_and_columns_that_no_net_uses_do_no_harm():
    quarters = pd.Index(list(pd.period_range("2000", periods=60, freq="Q")), dtype=object)
    assert targets_in_order(DAYS.set_index(quarters)[["y"]]) == list(range(2, 60))
    shifts = pd.DataFrame({"date": DAYS.date.repeat(2).array, "shift": ["AM", "PM"] * 60})
    shifts = shifts.assign(tags=[[1]] * 120, y=np.arange(120.0))
    assert targets_in_order(shifts) == list(range(2, 120))
