"""Finding the nearest vectors, with NumPy and without."""

import sys
from array import array

import pytest

from stretto.records.vectors import VectorSet


def vector(*numbers):
    return array("f", numbers).tobytes()


@pytest.mark.parametrize("numpy", [True, False])
def test_the_nearest_are_found_and_more_can_be_added(numpy, monkeypatch):
    if not numpy:
        monkeypatch.setitem(sys.modules, "numpy", None)
    vectors = VectorSet()
    vectors.add(7, vector(0, 1))
    vectors.add(8, vector(0.6, 0.8))
    vectors.add(9, vector(-1, 0))
    assert vectors.nearest(vector(1, 0), 2) == pytest.approx({8: 0.6, 7: 0})
    vectors.add(10, vector(1, 0))
    assert vectors.nearest(vector(1, 0), 50) == pytest.approx({10: 1, 8: 0.6, 7: 0, 9: -1})
    assert vectors.fits(vector(0, 1))
    assert not vectors.fits(vector(0, 0, 1))
