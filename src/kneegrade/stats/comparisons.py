"""Tests of a difference between methods, and of consistency among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from kneegrade.stats.bootstrap import Estimate, resample_mean
from kneegrade.stats.metrics import ratio
from kneegrade.types import Floats


class Paired(NamedTuple):
    """A mean difference over knees; then a paired t-test and Cohen's d, both over people."""

    difference: Estimate
    p: float
    effect_size: float


def paired(differences: Floats, people: Sequence[object]) -> Paired:
    """Compare two methods on the same knees, counting a person once."""
    _, person = np.unique(np.asarray(people), return_inverse=True)
    means = np.bincount(person, differences) / np.bincount(person)
    effect = float(ratio(means.mean(), means.std(ddof=1))) if means.any() else 0.0
    p = _two_sided(effect * len(means) ** 0.5, len(means) - 1)
    return Paired(resample_mean(differences, people), p, effect)


class AcrossFolds(NamedTuple):
    """A mean with its 95% interval, and the p-value of its being 0."""

    mean: Estimate
    p: float


def across_folds(values: Floats) -> AcrossFolds:
    """The corrected repeated k-fold test (Nadeau and Bengio; Bouckaert and Frank).

    Args:
        values: A figure, or a difference, with a row for each repeat and a column for each fold.
    """
    known = values[~np.isnan(values)]
    if len(known) < 2:
        return AcrossFolds(Estimate(float(known[0]) if len(known) else None, None, None), np.nan)
    mean, freedom = float(known.mean()), len(known) - 1
    error = float(np.sqrt((1 / len(known) + 1 / (values.shape[1] - 1)) * known.var(ddof=1)))
    reach = error * float(stats.t.ppf(0.975, freedom))
    p = _two_sided(float(ratio(mean, error)), freedom) if mean else 1.0
    return AcrossFolds(Estimate(mean, mean - reach, mean + reach), p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for their being several."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return [min(float(p), 1.0) for p in adjusted[np.argsort(order)]]


def cronbach_alpha(ratings: Floats, weights: Floats) -> float:
    """The consistency of raters, who are the rows, over weighted subjects."""
    covariance = np.cov(ratings, aweights=weights, bias=True)
    return float(
        len(ratings) / (len(ratings) - 1) * (1 - ratio(covariance.trace(), covariance.sum()))
    )


def _two_sided(t: float, freedom: int) -> float:
    return float(2 * stats.t.sf(abs(t), freedom))
