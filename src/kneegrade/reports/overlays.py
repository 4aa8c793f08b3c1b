"""Colour over a grey picture, the same wherever a result is shown."""

import cv2
import numpy as np
from numpy.typing import NDArray

from kneegrade.types import Pixels

Colour = NDArray[np.uint8]
_MOST_OPAQUE = 0.55


def heat_layer(heat: Pixels) -> Colour:
    """A heat map as RGBA, clear where it is cold."""
    levels = cv2.convertScaleAbs(0.35 + 0.65 * heat, alpha=255)
    colours = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1]
    return np.dstack([colours, cv2.convertScaleAbs(heat, alpha=255 * _MOST_OPAQUE)]).astype(
        np.uint8
    )


def heat_picture(crop: Pixels, heat: Pixels) -> Colour:
    """A crop under its heat map, as RGB."""
    layer = heat_layer(heat)
    opacity = layer[..., 3:] / 255
    return np.asarray(255 * crop[..., None] * (1 - opacity) + layer[..., :3] * opacity, np.uint8)
