import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from nblab.compiler.graph_order import circles


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=20))
def test_circles_are_scipys_strong_components(arrows):
    matrix = np.zeros((10, 10))
    for arrow in arrows:
        matrix[arrow] = 1
    expected = connected_components(matrix, connection="strong")[1]
    numbers = circles(range(10), arrows)
    found = np.array([numbers[point] for point in range(10)])
    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)
