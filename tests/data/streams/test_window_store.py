import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import nblab as nl
from tests.data.preparing import SOFTMAX


def film(count):
    """Frames of 2 by 3 pixels, each filled with its own number."""
    return np.arange(count, dtype=np.int16)[:, None, None] * np.ones((2, 3), np.int16)


def windows(stream, validation=0):
    blocks = list(stream.prepare(validation).train.blocks(0, 0, 0, 1, False))
    return np.vstack([block.x for block in blocks]), np.vstack([block.y for block in blocks])


@given(
    lost=st.sets(st.integers(1, 38), max_size=5),
    veto=st.sets(st.integers(1, 39), max_size=6),
    taps=st.integers(1, 4),
    ahead=st.lists(st.integers(1, 3), min_size=1, max_size=2),
    dated=st.booleans(),
)
def test_windows_skip_vetoed_starts_and_gaps_in_time(lost, veto, taps, ahead, dated):
    kept, veto = sorted(set(range(40)) - lost), [0, *veto]
    starts = [t for t in kept if t not in veto and {*range(t, t + taps + max(ahead))} <= {*kept}]
    assume(starts)
    clock = pd.date_range("2020-03-29", periods=40, freq="5min") if dated else np.arange(40) * 0.1
    stream = nl.Stream.windows(
        film(40)[kept],
        taps,
        ahead,
        target=np.max,
        times=clock[kept],
        veto=[str(clock[t]) if dated else t / 10 for t in veto],
        scale=None,
    )
    x, y = windows(stream)
    assert x.tolist() == [np.repeat(range(t, t + taps), 6).tolist() for t in starts]
    assert y.tolist() == [[t + taps - 1 + lead for lead in ahead] for t in starts]


def test_a_stream_of_windows_matches_the_windows_plugin():
    series = np.random.default_rng(0).normal(size=200)
    expected = (nl.Data(series, target=0) | nl.Windows(5, 2)).prepare(0.25)
    stream = nl.Stream.windows(series, 5, 2)
    x, y = windows(stream, 0.25)
    np.testing.assert_allclose(np.hstack([x, y]), np.hstack([expected.train.x, expected.train.y]))
    np.testing.assert_allclose(stream.prepare(0.25).validation.x, expected.validation.x)


def test_every_training_target_comes_before_every_validation_target():
    stream = nl.Stream.windows(film(100), 3, [1, 9], target=np.arange(100), scale=None)
    assert windows(stream, 0.2)[1].max() + 1 == stream.prepare(0.2).validation.y.min()


def test_a_class_that_only_late_frames_have_gets_an_output():
    stream = nl.Stream.windows(film(100), 2, target=np.repeat(["dry", "wet", "snow"], [50, 45, 5]))
    assert stream.prepare(0.2, **SOFTMAX).preparation.classes.tolist() == ["dry", "snow", "wet"]


def test_windows_are_never_all_in_memory():
    frames = np.zeros((8000, 16, 16), np.float32)
    tracemalloc.start()
    prepared = nl.Stream.windows(frames, 32, target=np.arange(8000)).prepare()
    served = sum(block.x.nbytes for block in prepared.train.blocks(0, 0, 0, 16, True))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < served / 2


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"taps": 10}, "need 11 frames in a row"),
        ({"ahead": 0}, "ahead must be"),
        ({"ahead": []}, "ahead must be"),
        ({"times": range(9)}, "10 frames, but times has 9"),
        ({"times": range(10, 0, -1)}, "times must rise"),
        ({"times": ["noon"] * 10}, "numbers, or dates"),
        ({"times": pd.date_range("2020", periods=10), "step": 5}, "needs a unit"),
        ({"times": pd.date_range("2020", periods=10), "step": "1h"}, "8 cross a gap"),
        ({"step": 0}, "step must be above 0"),
        ({"veto": ["2020-01-01"]}, "must be like times"),
    ],
)
def test_refusals_name_the_cause(named, message):
    with pytest.raises(ValueError, match=message):
        nl.Stream.windows(film(10), **{"taps": 2} | named)


def test_a_veto_list_that_matches_nothing_is_pointed_out():
    with pytest.warns(UserWarning, match="No time in veto"):
        nl.Stream.windows(film(10), 2, veto=[500])


def test_named_frames_become_named_inputs():
    regions = {"ring": film(20), "eye": -film(20)[:, 0, :2]}
    stream = nl.Stream.windows(regions, 3, target=np.arange(20), scale=None)
    preparation, (x, _) = stream.prepare(0).preparation, windows(stream)
    for name, frames in regions.items():
        places, shape = preparation.input_groups[name]
        np.testing.assert_array_equal(x[4, places].reshape(shape), frames[4:7], strict=False)
    window = {name: regions[name][4:7] for name in ("eye", "ring")}
    np.testing.assert_array_equal(preparation.inputs(window), x[4:5])
    with pytest.raises(ValueError, match="'ring' should have shape"):
        preparation.inputs({"eye": window["eye"]})
