"""The one path from a joint crop to a network's input, for training and prediction alike."""

import numpy as np
from pydantic import Field

from kneegrade.bundles import Settings
from kneegrade.images.filters import level_contrast, resize
from kneegrade.types import Pixels


class Preprocessing(Settings):
    """Cuts a band around the joint line and takes exposure and polarity out of it.

    Attributes:
        width: The crop is scaled to this many columns.
        height: Rows kept.
        joint_line: Where the band is centred, as a share of the crop's height.
        contrast_scale: Radius of local contrast normalisation, as a share of the width.
            With 0 the band is standardised as a whole.
    """

    width: int = Field(ge=16, le=2048)
    height: int = Field(ge=16, le=2048)
    joint_line: float = Field(ge=0, le=1)
    contrast_scale: float = Field(ge=0, le=1)

    def __call__(self, crop: Pixels) -> Pixels:
        """Return a `height` by `width` array; a crop and its negative give the same one."""
        band = self._band(crop)
        band = (band - band.mean()) / max(float(band.std()), 1e-6)
        band = _bone_bright(band)
        radius = round(self.contrast_scale * self.width)
        return level_contrast(band, radius) if radius else band

    def _band(self, crop: Pixels) -> Pixels:
        rows = max(1, round(crop.shape[0] * self.width / crop.shape[1]))
        scaled = resize(crop, width=self.width, height=rows)
        if rows < self.height:
            above = (self.height - rows) // 2
            return np.pad(scaled, ((above, self.height - rows - above), (0, 0)), mode="edge")
        top = min(max(round(self.joint_line * rows - self.height / 2), 0), rows - self.height)
        return scaled[top : top + self.height]


def _bone_bright(band: Pixels) -> Pixels:
    # Bone fills the middle and soft tissue the sides. Tags lie about polarity; pixels do not.
    margin = max(1, band.shape[1] // 10)
    sides = band[:, :margin].mean() + band[:, -margin:].mean()
    return band if sides <= 0 else -band
