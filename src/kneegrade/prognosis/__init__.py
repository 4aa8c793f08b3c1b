"""Cohorts, and forecasts of a knee's highest grade some years on."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kneegrade.prognosis.forest import BalancedForest
    from kneegrade.prognosis.two_stage import TwoStageClassifier

__all__ = ["BalancedForest", "TwoStageClassifier"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the built-in outlook loads no scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from kneegrade.prognosis import two_stage

    return getattr(two_stage, name)
