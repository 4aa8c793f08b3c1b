import numpy as np
import pytest
from scipy import stats

from kneegrade.stats import comparisons


def test_a_paired_test_counts_each_person_once():
    first, second = np.random.default_rng(0).random((2, 40, 2)) + np.array([[[0.1]], [[0]]])
    test = comparisons.paired((first - second).ravel(), np.repeat(np.arange(40), 2))
    expected = stats.ttest_rel(first.mean(1), second.mean(1))
    assert test.p == pytest.approx(expected.pvalue)
    assert test.effect_size == pytest.approx(expected.statistic / 40**0.5)
    assert test.difference[1:] == pytest.approx(expected.confidence_interval(), abs=0.015)
    assert comparisons.paired(np.zeros(20), range(20))[1:] == (1, 0)


def test_holm_by_hand():
    assert comparisons.holm([0.04, 0.01, 0.6, 0.03]) == pytest.approx([0.09, 0.04, 0.6, 0.09])


def test_cronbachs_alpha_by_hand_and_under_weights():
    ratings = np.array([[0, 1, 2, 3], [0, 2, 2, 4.0]])  # Variances 1.25 and 2; of the sums, 6.25.
    assert comparisons.cronbach_alpha(ratings, np.ones(4)) == pytest.approx(2 * (1 - 3.25 / 6.25))
    assert comparisons.cronbach_alpha(ratings, np.array([2, 1, 0, 1.0])) == pytest.approx(
        comparisons.cronbach_alpha(ratings[:, [0, 0, 1, 3]], np.ones(4))
    )
