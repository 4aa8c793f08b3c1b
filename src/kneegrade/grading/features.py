"""The grading paper's Algorithm 2: statistics of a knee's deep features."""

from collections.abc import Callable, Sequence
from typing import Literal, get_args

import numpy as np

from kneegrade.types import Floats, Pixels

Group = Literal[
    "moments",
    "extrema",
    "percentiles",
    "entropy",
    "activations",
    "energy",
    "sparsity",
    "power",
    "squares",
]
GROUPS: tuple[Group, ...] = get_args(Group)


def _moments(deep: Floats) -> dict[str, Floats]:
    mean, variance = deep.mean(1), deep.var(1)
    # Without spread there is no shape: skewness and kurtosis are then 0.
    spread = variance > 0
    standard = (deep - mean[:, None]) / np.sqrt(np.where(spread, variance, 1))[:, None]
    squared = standard * standard
    return {
        "mean": mean,
        "variance": variance,
        "skewness": (squared * standard).mean(1),
        "kurtosis": (squared * squared).mean(1) - 3 * spread,
    }


def _entropy(deep: Floats) -> dict[str, Floats]:
    tiny = np.finfo(np.float64).tiny
    shares = np.abs(deep) / np.maximum(np.abs(deep).sum(1, keepdims=True), tiny)
    return {"entropy": -(shares * np.log(np.maximum(shares, tiny))).sum(1)}


_COLUMNS: dict[str, Callable[[Floats], dict[str, Floats]]] = {
    "deep": lambda deep: {f"deep_{at}": column for at, column in enumerate(deep.T)},
    "moments": _moments,
    "extrema": lambda deep: {"maximum": deep.max(1), "minimum": deep.min(1)},
    "percentiles": lambda deep: {f"percentile_{q}": np.percentile(deep, q, 1) for q in (25, 75)},
    "entropy": _entropy,
    "activations": lambda deep: {f"above_{t}": (deep > t).mean(1) for t in (0.1, 0.2, 0.3)},
    "energy": lambda deep: {"energy": (deep * deep).sum(1)},
    "sparsity": lambda deep: {"non_zero": (deep != 0).mean(1)},
    "power": lambda deep: {"power_mean": (deep**2).mean(1), "power_sd": (deep**2).std(1)},
    "squares": lambda deep: {f"square_{at}": column for at, column in enumerate(deep.T**2)},
}


def engineer(deep: Pixels, groups: Sequence[Group]) -> Pixels:
    """Return each row of deep features, followed by the columns of these groups."""
    values = deep.astype(np.float64)
    columns = [column for group in groups for column in _COLUMNS[group](values).values()]
    return np.column_stack([deep, *columns]).astype(np.float32)


def feature_names(width: int, groups: Sequence[Group]) -> dict[str, str]:
    """The name of each column that `engineer` gives, with its group."""
    row = np.zeros((1, width))
    return {name: group for group in ("deep", *groups) for name in _COLUMNS[group](row)}
