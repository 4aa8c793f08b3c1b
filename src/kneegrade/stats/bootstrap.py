"""Intervals from resampling people, whose two knees are not independent."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kneegrade.types import Floats

RESAMPLES = 2000
# Below these, a percentile interval says more about the resampling than about the estimate.
LEAST_PEOPLE = 10
_LEAST_DEFINED = 0.9


class Estimate(NamedTuple):
    """A figure and its 95% interval; None where the data cannot give one."""

    value: float | None
    low: float | None
    high: float | None


class Spread(NamedTuple):
    """The mean of a few runs, and their standard deviation."""

    mean: float
    sd: float | None

    @classmethod
    def of(cls, values: Floats) -> "Spread":
        """Summarise the values that are defined."""
        known = values[~np.isnan(values)]
        mean = float(known.mean()) if len(known) else float("nan")
        return cls(mean, float(known.std(ddof=1)) if len(known) > 1 else None)


def resample_people(
    measure: Callable[[Floats], dict[str, float]], people: Sequence[object], *, seed: int = 0
) -> dict[str, Estimate]:
    """Give each figure of `measure(row_weights)` a percentile interval."""
    _, person_of_row = np.unique(np.asarray(people), return_inverse=True)
    count = int(person_of_row.max()) + 1
    figures = measure(np.ones(len(people)))
    draws = np.full((RESAMPLES, len(figures)), np.nan)
    rng = np.random.default_rng(seed)
    for draw in draws if count >= LEAST_PEOPLE else ():
        times_drawn = np.bincount(rng.integers(count, size=count), minlength=count)
        draw[:] = list(measure(times_drawn[person_of_row].astype(np.float64)).values())
    return {
        name: _estimate(value, column)
        for (name, value), column in zip(figures.items(), draws.T, strict=True)
    }


def resample_mean(values: Floats, people: Sequence[object]) -> Estimate:
    """The mean of a value for each row."""
    return resample_people(lambda weights: {"": values @ weights / weights.sum()}, people)[""]


def _estimate(value: float, draws: Floats) -> Estimate:
    if np.isnan(value):
        return Estimate(None, None, None)
    if np.mean(~np.isnan(draws)) < _LEAST_DEFINED:
        return Estimate(float(value), None, None)
    low, high = np.nanquantile(draws, [0.025, 0.975]).tolist()
    return Estimate(float(value), low, high)
