"""From a network's scores to probabilities and a range of grades."""

from typing import Literal

import numpy as np
from pydantic import Field

from kneegrade.bundles import Settings
from kneegrade.types import GRADES, Floats, Grade, Integers, Pixels

RANGE_COVERAGE = 0.9

Decision = Literal["mode", "median"]


class Calibration(Settings):
    """Fitted on knees that the network did not train on.

    Attributes:
        slip: First passes this much of each grade's chance to a neighbour, and its square to the
            next. A network's tails are noise; this orders them by how far away a grade is.
        temperature: Divides the scores.
        bias: Is then added, a number for each grade.
        trend: Moves probability up or down the scale, in step with how severe the scores are.
        range_threshold: The range spans every grade that is at least this probable.
        decision: Whether the grade is the most probable one, or the probabilities' median.
    """

    slip: float = Field(default=0, ge=0, lt=1)
    temperature: float = Field(gt=0)
    bias: tuple[float, ...] = Field(min_length=len(GRADES), max_length=len(GRADES))
    trend: float = 0
    range_threshold: float = Field(ge=0, le=1)
    decision: Decision = "mode"

    def grade(self, scores: Pixels) -> list[Grade]:
        """Return a grade for each row of scores."""
        scaled = scale(slipped(scores, self.slip), self.temperature, self.bias, self.trend)
        probabilities = softmax(scaled)
        chosen, grades = decide(probabilities, self.decision), []
        reaches = range_scores(probabilities, chosen)
        for kl, raw, row, reach in zip(chosen, scores, probabilities, reaches, strict=True):
            inside = np.flatnonzero(reach >= self.range_threshold)
            grades.append(
                Grade(
                    kl=int(kl),
                    probabilities=tuple(row.tolist()),
                    scores=tuple(raw.tolist()),
                    kl_low=int(inside[0]),
                    kl_high=int(inside[-1]),
                )
            )
        return grades


def slipped(scores: Pixels, slip: float) -> Pixels:
    """Scores whose chances are spread over nearby grades, as `Calibration` describes it."""
    if not slip:
        return scores
    spread = slip ** np.abs(np.subtract.outer(GRADES, GRADES))
    chances = softmax(scores.astype(np.float64)) @ (spread / spread.sum(axis=1, keepdims=True))
    return np.asarray(np.log(chances), dtype=np.float32)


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


def decide(probabilities: Floats, decision: Decision) -> Integers:
    """The mode is right most often. The median is, on average, the fewest grades away."""
    if decision == "mode":
        return np.asarray(probabilities.argmax(axis=1))
    return np.asarray((probabilities.cumsum(axis=1) > 0.5).argmax(axis=1))


def range_scores(probabilities: Floats, chosen: Integers) -> Floats:
    """For each knee and grade, the highest threshold whose range still holds that grade.

    A range has no gaps and always holds the chosen grade, so a grade is inside when it, or one
    further out, reaches the threshold.
    """
    anchored = np.where(np.array(GRADES) == chosen[:, None], 1, probabilities)
    at_or_below = np.maximum.accumulate(anchored, axis=1)
    at_or_above = np.maximum.accumulate(anchored[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(np.minimum(at_or_below, at_or_above))
