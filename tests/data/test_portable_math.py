import numpy as np
import pytest

from nblab.data import portable_math

WIDE = np.concatenate([np.geomspace(1e-320, 1e308, 50_000), np.linspace(0.5, 2, 50_001)])


@pytest.mark.parametrize(("name", "x"), [("exp", np.linspace(-708, 709, 100_001)), ("log", WIDE)])
def test_exp_and_log_are_good_to_four_ulp(name, x):
    np.testing.assert_array_max_ulp(getattr(portable_math, name)(x), getattr(np, name)(x), 4)


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_a_wave_is_as_exact_as_its_angle(name):
    x = np.concatenate([np.linspace(-7, 7, 10_001), np.linspace(-2e5, 2e5, 10_001)])
    miss = getattr(portable_math, name)(x) - getattr(np, name)(x)
    assert (np.abs(miss) <= 4e-16 + np.spacing(np.abs(x))).all()


@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos"])
def test_gaps_extremes_and_shapes_are_as_in_numpy(name):
    x = np.array([[np.nan, np.inf, -np.inf], [0, -1, 1]], np.float32).T
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(np.float64(x))
    np.testing.assert_allclose(getattr(portable_math, name)(x), expected, rtol=1e-15, strict=True)
