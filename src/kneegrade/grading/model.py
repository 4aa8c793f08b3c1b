"""A grading model: preprocessing, a network and its calibration, from one model folder."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kneegrade.bundles import Bundle, Settings, read_bundle
from kneegrade.bundles.folder import MANIFEST, SHIPPED
from kneegrade.bundles.network import Network
from kneegrade.errors import ModelError
from kneegrade.grading.calibration import Calibration
from kneegrade.grading.preprocess import Preprocessing
from kneegrade.types import Grade, Pixels

KIND = "grading"
NETWORK_FILE = "network.onnx"
SEEN_FILE = "seen.bin"
_DIGEST_BYTES = 8

ModelFolder = str | os.PathLike[str] | None


class GradingSettings(Settings):
    """The `settings` of a grading model's manifest."""

    preprocessing: Preprocessing
    calibration: Calibration


class GradingModel:
    """Grades joint crops."""

    def __init__(self, folder: ModelFolder = None, *, threads: int | None = None) -> None:
        self.bundle = open_grading_bundle(folder)
        self._settings = GradingSettings.parse(
            self.bundle.manifest.settings, source=self.bundle.folder / MANIFEST, error=ModelError
        )
        self._network = Network(self.bundle.read(NETWORK_FILE), threads=threads)

    def grade(self, crops: Sequence[Pixels]) -> list[Grade]:
        """Return a grade for each crop."""
        if not crops:
            return []
        scores = self._network([self._settings.preprocessing(crop) for crop in crops])
        return self._settings.calibration.grade(scores)


def open_grading_bundle(folder: ModelFolder) -> Bundle:
    """Open a grading model's folder, or the shipped one."""
    return read_bundle(SHIPPED / "default" if folder is None else Path(folder), kind=KIND)


def picture_digest(pixels: Pixels) -> bytes:
    """A short hash that is the same for a picture in any lossless format."""
    grey = np.rint(pixels * 255).astype(np.uint8)
    return hashlib.sha256(grey.tobytes()).digest()[:_DIGEST_BYTES]


def seen_pictures(bundle: Bundle) -> set[bytes]:
    """The digests of the pictures that a model was trained or calibrated on."""
    content = bundle.read(SEEN_FILE)
    return {content[at : at + _DIGEST_BYTES] for at in range(0, len(content), _DIGEST_BYTES)}
