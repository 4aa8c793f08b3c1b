"""Resampling and contrast, shared by all that feeds a network."""

import hashlib
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kneegrade.types import Pixels

DIGEST_BYTES = 8
# Share of the picture's mean contrast added to the local one, so flat areas are not amplified.
_CONTRAST_FLOOR = 0.5


def fractions(values: NDArray[Any]) -> Pixels:
    """Unsigned integers as shares of their type's full scale."""
    return np.asarray(values / np.float32(np.iinfo(values.dtype).max), dtype=np.float32)


def resize(pixels: Pixels, *, width: int, height: int) -> Pixels:
    """Resample without aliasing when shrinking, and without blocks when enlarging."""
    method = cv2.INTER_AREA if width <= pixels.shape[1] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method))


def rescale(pixels: Pixels, factor: float) -> Pixels:
    """Resize both axes alike."""
    rows, columns = (max(round(length * factor), 1) for length in pixels.shape)
    return resize(pixels, width=columns, height=rows)


def level_contrast(pixels: Pixels, radius: int) -> Pixels:
    """Keep the detail, at about the same contrast everywhere, whatever the exposure."""

    def smooth(values: Pixels) -> Pixels:
        # Two box filters are near enough to a Gaussian, and cost the same at any radius.
        size = (2 * radius + 1,) * 2
        return np.asarray(cv2.blur(cv2.blur(values, size), size))

    detail = pixels - smooth(pixels)
    contrast = np.sqrt(np.maximum(smooth(detail * detail), 0))
    return np.asarray(detail / (contrast + _CONTRAST_FLOOR * contrast.mean() + 1e-6))


def is_negative(band: Pixels) -> bool:
    """Whether bone is dark in a band across a joint."""
    # Bone fills the middle and soft tissue the sides. Tags lie about polarity; pixels do not.
    margin = max(1, band.shape[1] // 10)
    return bool(band[:, :margin].mean() + band[:, -margin:].mean() > 2 * band.mean())


def picture_digest(pixels: Pixels) -> bytes:
    """A short hash of the picture at 8 bits, so the same in any lossless format."""
    return hashlib.sha256(cv2.convertScaleAbs(pixels, alpha=255).data).digest()[:DIGEST_BYTES]
