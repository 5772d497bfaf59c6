import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from crohnlab.errors import UserError
from crohnlab.gaze import cc, nss

RAMP = np.arange(12.0).reshape(3, 4)


def test_they_equal_their_definitions():
    saliency = np.random.default_rng(0).random((30, 40))
    fixations = [(35.7, 2.2), (3, 20), (3.5, 20.5)]  # the last two share a pixel
    fixated = np.zeros((30, 40))
    fixated[[2, 20], [35, 3]] = 1
    z_scores = (saliency - saliency.mean()) / saliency.std()
    assert nss(saliency, fixations) == pytest.approx(z_scores[fixated > 0].mean(), abs=1e-5)
    heat = gaussian_filter(fixated, 3, mode="constant")
    expected = np.corrcoef(saliency.ravel(), heat.ravel())[0, 1]
    assert cc(saliency, fixations, sigma=3) == pytest.approx(expected, abs=1e-5)
    assert cc(saliency, heat) == pytest.approx(expected)


def test_cc_equals_pysaliency():
    assert cc(RAMP, RAMP**2) == pytest.approx(0.9635293181)


def test_a_constant_map_has_no_score():
    flat = np.full((3, 4), 0.3)
    assert np.isnan([nss(flat, [(1, 1)]), cc(flat, [(1, 1)]), cc(flat, RAMP), cc(RAMP, flat)]).all()


def test_points_outside_are_dropped_aloud_and_never_wrap():
    with pytest.warns(UserWarning, match="2 of 3 fixations"):
        assert nss(RAMP, [(1, 1), (-1, 0), (4, 0)]) == nss(RAMP, [(1, 1)])
    with pytest.raises(UserError, match=r"\(K, 2\)"):
        nss(RAMP, RAMP > 5)
