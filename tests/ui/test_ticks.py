from hypothesis import given
from hypothesis import strategies as st

from nblab.ui.core.ticks import linear_ticks, log_ticks


@given(st.lists(st.floats(1e-12, 1e30), min_size=2, max_size=2).map(sorted))
def test_a_few_log_ticks_enclose_any_errors(ends):
    ticks = log_ticks(*ends)
    assert 2 <= len(ticks) <= 8
    assert 0 < ticks[0] < ends[0] <= ends[1] < ticks[-1]


@given(st.integers(-(10**6), 10**6), st.integers(1, 10**12))
def test_a_few_linear_ticks_enclose_any_epochs(low, length):
    ticks = linear_ticks(low, low + length)
    assert 2 <= len(ticks) <= 7
    assert ticks[0] <= low < low + length <= ticks[-1]
