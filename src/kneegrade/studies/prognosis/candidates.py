"""The models that the study compares, each with and without the baseline grade."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from kneegrade.prognosis.columns import FEATURES
from kneegrade.prognosis.forest import BalancedForest

DEPTHS = (3, 5, 10, 15, None)
TREE_SHARES = (0.1, 0.2, 0.5, 1, 2)
_CATEGORIES = {
    "1": ("subject",),
    "2": ("subject", "mri"),
    "3": ("subject", "performance", "lifestyle"),
    "4": ("subject", "mri", "performance", "lifestyle"),
    "5": ("subject",),
    "6": ("mri",),
    "R": ("subject", "radiograph"),  # Not in the paper.
}
_OTHER_LEARNERS = ("random forest", "XGBoost", "Easy Ensemble")


@dataclass(frozen=True)
class Candidate:
    """Features, and how they are learned from."""

    name: str
    features: tuple[str, ...]
    shape: Literal["two stages", "one stage", "ordinal logistic", "rates"] = "two stages"
    learner: str = "balanced forest"
    trees: int = 500
    depth: int | None = None
    with_risks: bool = False

    def estimator(self, seed: int) -> Any:
        """One stage's classifier."""
        if self.learner == "balanced forest":
            return BalancedForest(self.trees, max_depth=self.depth, random_state=seed)
        if self.learner == "random forest":
            return RandomForestClassifier(self.trees, random_state=seed)
        if self.learner == "XGBoost":
            from xgboost import XGBClassifier

            return XGBClassifier(n_jobs=1, random_state=seed)
        from imblearn.ensemble import EasyEnsembleClassifier

        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        return make_pipeline(imputer, EasyEnsembleClassifier(random_state=seed))


def paper_models(available: Sequence[str], *, trees: int = 500) -> dict[str, Candidate]:
    """Models 1 to 6, as far as the columns allow: each needs some of every category in it."""
    if {"height_cm", "weight_kg"} <= set(available):
        available = [name for name in available if name != "bmi"]
    models = []
    for suffix, further in (("", ()), ("KL", ("grade",))):
        for number, own in _CATEGORIES.items():
            features = tuple(name for name in available if FEATURES[name].category in own + further)
            if {FEATURES[name].category for name in features} == {*own, *further}:
                shape: Any = "one stage" if number == "5" else "two stages"
                models.append(Candidate(f"Model {number}{suffix}", features, shape, trees=trees))
    return {model.name: model for model in models}


def fullest(models: dict[str, Candidate]) -> Candidate:
    """Model 4KL, or the nearest that there is."""
    two_stage = [model for model in models.values() if model.shape == "two stages"]
    return max(two_stage, key=lambda model: ("kl" in model.features, len(model.features)))


def other_learners(models: dict[str, Candidate]) -> list[Candidate]:
    """Single forests on the other features; and Model 1 with other classifiers."""
    others = []
    for name, model in models.items():
        number = name.removeprefix("Model ").removesuffix("KL")
        if number in "234":
            others.append(replace(model, name=f"{name}, single forest", shape="one stage"))
        if number == "1":
            others += [
                replace(model, name=f"{name}, {one}", learner=one) for one in _OTHER_LEARNERS
            ]
            single = f"{name}, single random forest"
            others.append(replace(model, name=single, shape="one stage", learner="random forest"))
    return others


def sweep(model: Candidate) -> list[Candidate]:
    """One setting changed at a time."""
    by_depth = [replace(model, name=f"Depth {one or 'unlimited'}", depth=one) for one in DEPTHS]
    counts = [round(share * model.trees) for share in TREE_SHARES]
    return by_depth + [replace(model, name=f"{one} trees", trees=one) for one in counts]


def references(model: Candidate) -> list[Candidate]:
    """What a forest must beat."""
    plain = [Candidate("Ordinal logistic", model.features, "ordinal logistic", with_risks=True)]
    if "kl" in model.features:
        plain.append(Candidate("Baseline KL alone", ("kl",), "rates", with_risks=True))
    return plain


def with_risks(models: dict[str, Candidate]) -> list[Candidate]:
    """The simplest and the fullest model, with their risks calibrated inside each fold."""
    chosen = dict.fromkeys([models.get("Model 1KL") or models.get("Model 1"), fullest(models)])
    return [replace(one, name=f"{one.name} risks", with_risks=True) for one in chosen if one]
