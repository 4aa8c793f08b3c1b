import numpy as np
import pytest
from films import crop, texture, unit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from kneegrade.evaluation.calibrate import fit_calibration
from kneegrade.grading.calibration import Calibration, softmax
from kneegrade.grading.preprocess import Band

PREPARE = Band(width=288, height=144, joint_line=0.56, contrast_scale=0.08)


def simulated_knees(count, seed):
    rng = np.random.default_rng(seed)
    scores = -((np.arange(5) - rng.uniform(-0.5, 4.5, (count, 1))) ** 2)
    truth = (softmax(scores).cumsum(1) < rng.random((count, 1))).sum(1)
    return 3 * scores + (1, 0, 0, 0, 0), truth  # Overconfident, and fond of KL 0.


def test_exposure_and_polarity_do_not_reach_the_network():
    picture = unit(crop()).astype(np.float32)
    for changed in (1 - picture, 0.2 * picture + 0.7):
        assert_allclose(PREPARE(changed), PREPARE(picture), atol=1e-3)


@pytest.mark.parametrize("shape", [(299, 299), (162, 300), (40, 700), (900, 100)])
def test_any_shape_gives_the_networks_input(shape):
    band = PREPARE(unit(texture(shape=shape)).astype(np.float32))
    assert (band.shape, band.dtype, np.isfinite(band).all()) == ((144, 288), np.float32, True)


def test_calibration_undoes_overconfidence_and_covers_nine_in_ten_new_knees():
    calibration = fit_calibration(*simulated_knees(4000, seed=0))
    assert calibration.temperature == pytest.approx(3, rel=0.1)
    scores, truth = simulated_knees(8000, seed=1)
    covered = [
        g.kl_low <= kl <= g.kl_high for g, kl in zip(calibration.grade(scores), truth, strict=True)
    ]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.015)


def test_too_few_knees_promise_nothing():
    scores, truth = simulated_knees(8, seed=0)
    assert {(g.kl_low, g.kl_high) for g in fit_calibration(scores, truth).grade(scores)} == {(0, 4)}


@given(st.lists(st.floats(-30, 30), min_size=5, max_size=5), st.floats(0, 1))
def test_a_range_is_the_shortest_that_holds_the_grade_and_all_likely_ones(scores, threshold):
    calibration = Calibration(temperature=1, bias=(0,) * 5, range_threshold=threshold)
    (grade,) = calibration.grade(np.array([scores]))
    likely = [grade.kl, *(kl for kl, p in enumerate(grade.probabilities) if p >= threshold)]
    assert (grade.kl_low, grade.kl_high) == (min(likely), max(likely))
    assert grade.p_oa == pytest.approx(1 - sum(grade.probabilities[:2]), abs=1e-9)
