"""The built-in outlook: what became of OAI knees of each baseline grade in eight years."""

from typing import NamedTuple

import numpy as np

from kneegrade.prognosis.columns import FIRST_SEVERE_GRADE
from kneegrade.types import Floats, Grade

NAME = "oai-reference"
# Knees by baseline grade (0, 1, 2) and highest grade, among those read at 96 months.
COUNTS = np.array([[2033, 133, 58], [656, 215, 89], [0, 124, 24]])
ABOUT = (
    f"This outlook uses the grade alone. It is counted from {COUNTS.sum():,} knees of the "
    "Osteoarthritis Initiative (US adults aged 45 to 79, most with or at risk of osteoarthritis) "
    "that were read after eight years, in people with no knee above KL 2 at the start. Knee "
    "replacements were not counted, so it understates severe outcomes, and its KL 2 rates rest on "
    f"{COUNTS[2].sum()} knees."
)
_Z = 1.959964


class Outlook(NamedTuple):
    """The chance of each of `OUTCOMES`, with 95% limits, for a knee not yet at KL 3 or 4."""

    risks: Floats
    low: Floats
    high: Floats


def reference_outlook(weights: Floats) -> Outlook:
    """Average the rates over rows of weights for KL 0, 1 and 2.

    The limits are Wilson's, combined by Zou and Donner's method where grades are mixed.
    """
    knees = COUNTS.sum(1, keepdims=True)
    rates = COUNTS / knees
    middle = (COUNTS + _Z**2 / 2) / (knees + _Z**2)
    reach = _Z * np.sqrt(COUNTS * (1 - rates) + _Z**2 / 4) / (knees + _Z**2)
    # A KL 2 knee cannot end as KL01, so that zero is exact.
    below, above = ((COUNTS > 0) * (reach + sign * (middle - rates)) for sign in (-1, 1))
    risks = weights @ rates
    return Outlook(
        risks, risks - np.sqrt(weights**2 @ below**2), risks + np.sqrt(weights**2 @ above**2)
    )


def grade_weights(probabilities: Floats) -> Floats:
    """The chances of KL 0, 1 and 2, given that the knee is at one of them."""
    mild = probabilities[..., :FIRST_SEVERE_GRADE]
    return np.asarray(mild / mild.sum(-1, keepdims=True))


def outlook_of(grade: Grade) -> Outlook | None:
    """For one graded knee; None if it is already at KL 3 or 4."""
    if grade.kl >= FIRST_SEVERE_GRADE:
        return None
    return reference_outlook(grade_weights(np.array(grade.probabilities)))
