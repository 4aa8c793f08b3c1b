"""Fit a model's probabilities and ranges on knees that it did not train on."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from kneegrade.grading.calibration import RANGE_COVERAGE, Calibration, range_scores, softmax
from kneegrade.types import GRADES, Floats, Integers, Pixels


def fit_calibration(scores: Pixels, reference: Integers) -> Calibration:
    """Fit a temperature and a bias for each grade, then the conformal threshold."""
    temperature, bias, _ = _fit_scaling(scores, reference)
    reach = range_scores(softmax(scores.astype(np.float64) / temperature + bias))
    needed = np.sort(reach[np.arange(len(reference)), reference])
    # Split conformal prediction. With too few knees to spare a miss, every range is 0 to 4.
    misses = math.floor((1 - RANGE_COVERAGE) * (len(needed) + 1) + 1e-9)
    return Calibration(
        temperature=temperature,
        bias=tuple(bias.tolist()),
        range_threshold=float(needed[misses - 1]) if misses else 0,
    )


def calibrated_loss(scores: Pixels, reference: Integers) -> float:
    """The log loss after scaling, which does not punish a network for mere overconfidence."""
    return float(calibrated_losses(scores, reference).mean())


def calibrated_losses(scores: Pixels, reference: Integers) -> Floats:
    """The same for each knee."""
    return _fit_scaling(scores, reference)[2]


def _fit_scaling(scores: Pixels, reference: Integers) -> tuple[float, Floats, Floats]:
    rows, values = np.arange(len(reference)), scores.astype(np.float64)

    def losses(parameters: Floats) -> Floats:
        scaled = values / np.exp(parameters[0]) + parameters[1:]
        return np.asarray(-log_softmax(scaled, axis=1)[rows, reference])

    # A standard normal prior keeps a rare or absent grade from running off to infinity.
    best = minimize(
        lambda parameters: losses(parameters).sum() + parameters @ parameters / 2,
        np.zeros(1 + len(GRADES)),
        method="L-BFGS-B",
    ).x
    return float(np.exp(best[0])), best[1:], losses(best)
