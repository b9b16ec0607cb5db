import numpy as np
import pytest

from pycudac import to_gpu

SHAPE = (3, 5, 2)


@pytest.mark.parametrize("order", "CF")
def test_there_and_back(order):
    flat = np.array([[0, 7], [29, 12]])
    coordinates = np.unravel_index(to_gpu(flat), SHAPE, order)
    expected = np.unravel_index(flat, SHAPE, order)
    np.testing.assert_array_equal([each.get() for each in coordinates], expected)
    np.testing.assert_array_equal(np.ravel_multi_index(coordinates, SHAPE, order=order).get(), flat)


def test_modes():
    outside, modes = np.array([-1, 1, 9]), ("wrap", "clip", "raise")
    result = np.ravel_multi_index((to_gpu(outside), to_gpu(outside), 1), SHAPE, modes)
    expected = np.ravel_multi_index((outside, outside, 1), SHAPE, modes)
    np.testing.assert_array_equal(result.get(), expected)


def test_bad_indices():
    for bad in (-1, 30):
        with pytest.raises(ValueError, match="out of bounds"):
            np.unravel_index(to_gpu(np.array([0, bad])), SHAPE)
    with pytest.raises(ValueError, match="out of bounds"):
        np.ravel_multi_index((to_gpu(np.array([0, 3])), 0, 0), SHAPE)
    with pytest.raises(TypeError, match="int indices"):
        np.unravel_index(to_gpu(np.zeros(2)), SHAPE)
