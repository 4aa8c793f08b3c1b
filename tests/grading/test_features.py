"""Algorithm 2 against SciPy and worked examples."""

import numpy as np
import pytest
from scipy import stats

from kneegrade.grading.features import GROUPS, engineer, feature_names
from kneegrade.training.recipe import load_recipe


def named(row):
    values = engineer(np.float32([row, np.ones(len(row))]), GROUPS)[0]
    return dict(zip(feature_names(len(row), GROUPS), values.tolist(), strict=True))


def test_eqs_13_to_16_and_entropy():
    row = np.random.default_rng(0).normal(size=512).clip(0)
    summary = stats.describe(row, ddof=0)
    expected = {
        name: getattr(summary, name) for name in ("mean", "variance", "skewness", "kurtosis")
    }
    expected["entropy"] = stats.entropy(row)
    assert {name: named(row)[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_eqs_17_and_18_and_the_rest_by_hand():
    expected = {
        "deep_2": 0.25,
        "above_0.1": 4 / 5,
        "above_0.2": 3 / 5,
        "above_0.3": 2 / 5,
        "energy": 5.078125,
        "non_zero": 4 / 5,
        "maximum": 2,
        "minimum": 0,
        "percentile_25": 0.125,
        "percentile_75": 1,
        "power_mean": 1.015625,
        "power_sd": stats.tstd([0, 1 / 64, 1 / 16, 1, 4], ddof=0),
        "square_4": 4,
    }
    features = named([0, 0.125, 0.25, 1, 2])
    assert {name: features[name] for name in expected} == pytest.approx(expected)


def test_a_dead_row_stays_finite_and_the_default_width_is_528():
    groups = load_recipe("densenet201plus").classical.groups
    features = engineer(np.zeros((1, 512), np.float32), groups)
    assert features.tolist() == [[0] * 528]
