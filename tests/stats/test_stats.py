import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from kneegrade.errors import DatasetError
from kneegrade.stats import metrics
from kneegrade.stats.bootstrap import resample_people
from kneegrade.stats.splits import person_folds


@given(st.integers(0, 1000))
def test_weighted_agreement_matches_scikit_learn_on_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    truth = np.r_[0:5, rng.integers(5, size=60)]
    said = (truth + rng.integers(-1, 3, size=65)).clip(0, 4)
    weights = rng.integers(1, 4, size=65)
    matrix = metrics.confusion(truth, said, 5, weights.astype(float))
    pair = truth.repeat(weights), said.repeat(weights)
    found = metrics.agreement(matrix)
    del found["icc"]
    assert found == pytest.approx(
        {
            "accuracy": sk.accuracy_score(*pair),
            "balanced_accuracy": sk.balanced_accuracy_score(*pair),
            "f1_macro": sk.f1_score(*pair, average="macro"),
            "f1_weighted": sk.f1_score(*pair, average="weighted"),
            "kappa": sk.cohen_kappa_score(*pair),
            "kappa_quadratic": sk.cohen_kappa_score(*pair, weights="quadratic"),
            "mae": sk.mean_absolute_error(*pair),
            "bias": np.mean(pair[1] - pair[0]),
        }
    )
    rates = metrics.class_rates(matrix)
    precision = sk.precision_score(*pair, average=None, zero_division=np.nan)
    assert rates["precision"] == pytest.approx(precision, nan_ok=True)
    assert rates["specificity"][2] == pytest.approx(sk.recall_score(pair[0] != 2, pair[1] != 2))


def test_icc_matches_a_two_way_analysis_of_variance():
    ratings = np.array([[0, 1], [1, 1], [2, 4], [3, 3], [4, 4], [2, 1], [0, 2]])
    n, k = ratings.shape
    rows = k * ratings.mean(1).var(ddof=1)
    columns = n * ratings.mean(0).var(ddof=1)
    error = (ratings.var() * n * k - rows * (n - 1) - columns) / (n - 1)
    expected = (rows - error) / (rows + error + k * (columns - error) / n)
    assert metrics.agreement(metrics.confusion(*ratings.T, 5, np.ones(n)))["icc"] == pytest.approx(
        expected
    )


@given(st.integers(0, 1000))
def test_auc_matches_scikit_learn_with_ties_and_weights(seed):
    rng = np.random.default_rng(seed)
    truth, weights = np.r_[True, False, rng.random(50) < 0.3], rng.random(52)
    score = np.round(rng.random(52) + 0.3 * truth, 1)
    expected = sk.roc_auc_score(truth, score, sample_weight=weights)
    assert metrics.Roc(truth, score).area(weights) == pytest.approx(expected)


def test_calibration_error_of_a_worked_example():
    happened, stated = np.array([1, 0, 1, 1, 1], bool), np.array([0.62, 0.68, 0.9, 0.95, 1.0])
    assert metrics.reliability(happened, stated, np.ones(5)).error == pytest.approx(
        0.4 * 0.15 + 0.6 * 0.05
    )


def test_a_second_identical_knee_does_not_narrow_an_interval():
    values = np.random.default_rng(0).normal(size=400)

    def interval(rows, people):
        return resample_people(lambda w: {"mean": np.average(rows, weights=w)}, people)["mean"]

    single = interval(values, np.arange(400))
    assert single.high - single.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert interval(values.repeat(2), np.arange(400).repeat(2)) == pytest.approx(single)


def test_what_the_data_cannot_give_is_none():
    found = resample_people(lambda w: {"few": w.sum(), "undefined": np.nan}, ["a", "a", "b"])
    assert found == {"few": (3, None, None), "undefined": (None, None, None)}


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 4)), max_size=80), st.integers(0, 9))
def test_no_person_is_in_two_folds(rows, seed):
    people, grades = zip(*rows, *((person, person) for person in range(5)), strict=True)
    folds = person_folds(people, grades, folds=5, seed=seed)
    assert len(set(zip(people, folds, strict=True))) == len(set(people))
    assert set(folds) == set(range(5))


def test_too_few_people_is_an_error():
    with pytest.raises(DatasetError, match="at least 5 people; there are 1"):
        person_folds(["ANONYMOUS"] * 50, [0] * 50, folds=5, seed=0)
