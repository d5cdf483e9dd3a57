import math

import numpy as np
import pytest

import nblab as nl
from nblab.worlds import rain
from nblab.worlds.rain.predictor import LEADS, in_town
from nblab.worlds.rain.radar import HEAVY


@pytest.fixture(scope="module")
def radar():
    return rain.Radar(shrink=10)


def test_the_regions_are_rings_of_sectors_a_bullseye_and_a_tripwire():
    masks = rain.regions()
    tripwire = masks.pop("tripwire")
    assert len(masks) == 33
    assert tripwire.sum() == pytest.approx(2 * math.pi * 25, rel=0.1)
    assert tripwire[240, 265]
    assert masks["ring 2 N"][240 - 80, 240]
    assert masks["ring 4 SW"][240 + 150, 240 - 150]
    distance = np.hypot(*np.mgrid[-240:241, -240:241])
    np.testing.assert_array_equal(sum(mask.astype(int) for mask in masks.values()), distance < 240)
    for ring, (inner, outer) in enumerate([(20, 60), (60, 100), (100, 170), (170, 240)], 1):
        area = math.pi * (outer**2 - inner**2) / 8
        assert masks[f"ring {ring} E"].sum() == pytest.approx(area, rel=0.02)


def test_the_rain_drifts_east(radar):
    now, later = radar.frames[:-1, 20:29] > 0, radar.frames[1:, 20:29] > 0
    agreement = [np.mean(np.roll(now, shift, axis=2) == later) for shift in range(-4, 5)]
    assert np.argmax(agreement) - 4 == 2


def test_samples_are_six_frames_with_the_answers_and_none_is_jammed(radar):
    exp = nl.Experiment(rain.net(10), rain.stream(radar), validation=0)
    span = np.array([*range(6), *(5 + lead for lead in LEADS)])
    starts = [s for s in range(1500 - span[-1]) if not set(s + span) & set(radar.jammed)]
    assert len(exp.data) == len(starts) < 1500 - span[-1]
    rows = exp.rows()
    start, mask = starts[rows.index[40]], rain.regions(10)["ring 3 W"]
    np.testing.assert_array_equal(rows.y[40], in_town(radar)[start + span[6:]].ravel())
    last = radar.frames[start + 5][mask]
    seen = exp.probe("ring 3 W").activations()[40]
    np.testing.assert_array_equal([seen > 0, seen > 0.5], [last > 0, last >= HEAVY])
    assert not ((rows.x > 0.35) & (rows.x < 0.649)).any()


def test_one_composite_serves_every_region():
    lookouts = [layer for layer in rain.net().layers if isinstance(layer, rain.Lookout)]
    assert [each.pixels for each in lookouts] == [m.sum() for m in rain.regions().values()]


def test_a_wide_table_gets_from_a_plugin_what_a_narrow_one_gets():
    x = np.random.default_rng(0).integers(200, size=(9, 1200)).astype(float)
    x[0] = 255
    wide, narrow = (
        (nl.Data(part, scale=None) | rain.GapNormalizer()).prepare(0).preparation
        for part in (x, x[:, :7])
    )
    np.testing.assert_array_equal(wide.inputs(x)[:, :7], narrow.inputs(x[:, :7]))
    x[3, 3] = np.nan
    np.testing.assert_array_equal(wide.inputs(x)[:, :7], narrow.inputs(x[:, :7]))


@pytest.mark.parametrize(
    ("shrink", "frames"), [(10, 1500), pytest.param(1, 1000, marks=pytest.mark.full)]
)
def test_it_beats_same_as_now_on_weather_that_it_has_not_seen(shrink, frames):
    exp = rain.experiment(rain.Radar(frames, shrink))
    exp.train(2)
    scores = rain.scores(exp, rain.Radar(500, shrink, seed=1)).mean()
    assert scores["net"] > max(scores["same as now"], scores["the usual"]) + 0.04


@pytest.mark.parametrize("settings", [{"shrink": 0}, {"shrink": 2.5}, {"frames": 10**6}])
def test_a_radar_that_cannot_be_is_refused(settings):
    with pytest.raises(ValueError, match=f"Radar's {next(iter(settings))} must be"):
        rain.Radar(**settings)
