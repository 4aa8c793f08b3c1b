"""The grading paper's Algorithm 1: adaptive CLAHE, then one of five filtered versions."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[Any]  # Eight bits.

_ELEMENT = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))


def clahe_settings(grey: Grey) -> tuple[float, int]:
    """Eq. 1: the clip limit and the tiles along a side, from the histogram's peak."""
    peak = np.bincount(grey.ravel()).argmax()
    return (4.0, 16) if peak < 85 else (2.5, 8) if peak > 170 else (3.0, 12)


def unsharp(grey: Grey, strength: float = 2.0) -> Grey:
    """Eq. 2."""
    return cv2.addWeighted(grey, 1 + strength, cv2.GaussianBlur(grey, (9, 9), 2.0), -strength, 0)


def morphological(grey: Grey) -> Grey:
    """Eqs. 3 to 6. The top-hat of an opened picture is zero, so it is not computed."""
    opened = cv2.morphologyEx(grey, cv2.MORPH_OPEN, _ELEMENT)
    return cv2.subtract(opened, cv2.morphologyEx(opened, cv2.MORPH_BLACKHAT, _ELEMENT))


def brightened(grey: Grey, gamma: float = 1.3) -> Grey:
    """Gamma correction."""
    return cv2.LUT(grey, np.rint(255 * np.linspace(0, 1, 256) ** (1 / gamma)).astype(np.uint8))


# For each version: its step, then the diameter and the sigma of its bilateral filter.
_VERSIONS: tuple[tuple[Callable[[Grey], Grey], int, float], ...] = (
    (np.asarray, 9, 75),
    (unsharp, 11, 80),
    (morphological, 9, 75),
    (brightened, 9, 75),
    (cv2.equalizeHist, 7, 50),
)
VERSIONS = tuple(range(len(_VERSIONS)))


def enhance(grey: Grey, version: int, *, size: int) -> Grey:
    """Return one version, as a square of this size. The network does the step to RGB."""
    limit, tiles = clahe_settings(grey)
    step, diameter, sigma = _VERSIONS[version]
    changed = step(cv2.createCLAHE(limit, (tiles, tiles)).apply(grey))
    smooth = cv2.bilateralFilter(changed, diameter, sigma, sigma)
    return cv2.resize(smooth, (size, size), interpolation=cv2.INTER_LANCZOS4)
