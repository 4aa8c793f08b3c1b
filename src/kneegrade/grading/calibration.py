"""From a network's scores to probabilities and a range of grades."""

import numpy as np
from pydantic import Field

from kneegrade.bundles import Settings
from kneegrade.types import GRADES, Floats, Grade, Pixels

RANGE_COVERAGE = 0.9


class Calibration(Settings):
    """Fitted on knees that the network did not train on.

    Attributes:
        temperature: Divides the scores.
        bias: Is then added, a number for each grade.
        trend: Moves probability up or down the scale, in step with how severe the scores are.
        range_threshold: The range spans every grade that is at least this probable.
    """

    temperature: float = Field(gt=0)
    bias: tuple[float, ...] = Field(min_length=len(GRADES), max_length=len(GRADES))
    trend: float = 0
    range_threshold: float = Field(ge=0, le=1)

    def grade(self, scores: Pixels) -> list[Grade]:
        """Return a grade for each row of scores."""
        probabilities = softmax(scale(scores, self.temperature, self.bias, self.trend))
        grades = []
        for raw, row, reach in zip(scores, probabilities, range_scores(probabilities), strict=True):
            inside = np.flatnonzero(reach >= self.range_threshold)
            grades.append(
                Grade(
                    kl=int(row.argmax()),
                    probabilities=tuple(row.tolist()),
                    scores=tuple(raw.tolist()),
                    kl_low=int(inside[0]),
                    kl_high=int(inside[-1]),
                )
            )
        return grades


def scale(scores: Pixels, temperature: float, bias: tuple[float, ...], trend: float) -> Floats:
    """Calibrated scores, as `Calibration` describes them."""
    steps = np.array(GRADES) - np.mean(GRADES)
    severity = scores @ steps / (steps @ steps)  # The scores' slope over the grades.
    return np.asarray(
        scores.astype(np.float64) / temperature + bias + trend * np.outer(severity, steps)
    )


def softmax(scores: Floats) -> Floats:
    """Turn each row of scores into probabilities."""
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def range_scores(probabilities: Floats) -> Floats:
    """For each knee and grade, the highest threshold whose range still holds that grade.

    A range has no gaps and always holds the most probable grade, so a grade is inside when it,
    or one further out, reaches the threshold.
    """
    at_or_below = np.maximum.accumulate(probabilities, axis=1)
    at_or_above = np.maximum.accumulate(probabilities[:, ::-1], axis=1)[:, ::-1]
    scores = np.minimum(at_or_below, at_or_above)
    scores[np.arange(len(scores)), probabilities.argmax(axis=1)] = 1
    return scores
