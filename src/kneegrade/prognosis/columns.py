"""The columns of a COHORT."""

from typing import NamedTuple

from kneegrade.types import FIRST_OA_GRADE

OUTCOMES = ("KL01", "KL2", "KL34")
RISK_COLUMNS = tuple(f"p_{outcome.lower()}" for outcome in OUTCOMES)
FIRST_SEVERE_GRADE = FIRST_OA_GRADE + 1
HORIZON_YEARS = 8.0
SIMULATED = "SIMULATED: made-up people, for tests and tutorials"


class Feature(NamedTuple):
    """A baseline measure, with limits beyond which it is a slip or in another unit."""

    category: str
    low: float
    high: float
    unit: str = ""


FEATURES = {
    "age": Feature("subject", 15, 110, "years"),
    "sex": Feature("subject", 0, 1, "share female"),
    "height_cm": Feature("subject", 100, 250, "cm"),
    "weight_kg": Feature("subject", 25, 300, "kg"),
    "bmi": Feature("subject", 10, 100, "kg/m2"),
    "medial_js_mm": Feature("mri", 0, 20, "mm"),
    "lateral_js_mm": Feature("mri", 0, 20, "mm"),
    "condyle_distance_mm": Feature("mri", 15, 90, "mm"),
    "medial_ap_mm": Feature("mri", 25, 110, "mm"),
    "lateral_ap_mm": Feature("mri", 25, 110, "mm"),
    "walk_pace": Feature("performance", 0, 3.5, "m/s"),
    "sit_to_stand_pace": Feature("performance", 0, 3, "stands a second"),
    "income": Feature("lifestyle", 0, 1e9),
    "pack_years": Feature("lifestyle", 0, 300),
    "kl": Feature("grade", 0, 4),
    "jsw_medial_mm": Feature("radiograph", 0, 25, "mm"),
    "jsw_lateral_mm": Feature("radiograph", 0, 25, "mm"),
    "jsw_medial_pct": Feature("radiograph", 0, 30, "percent"),
    "jsw_lateral_pct": Feature("radiograph", 0, 30, "percent"),
}


def outcome_of(kl: float) -> int:
    """The position in `OUTCOMES` of a highest grade."""
    return (kl >= FIRST_OA_GRADE) + int(kl >= FIRST_SEVERE_GRADE)
