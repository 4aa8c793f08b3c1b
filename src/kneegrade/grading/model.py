"""A grading model: preprocessing, a network and its calibration, from one model folder."""

from kneegrade.bundles import Bundle, Settings, read_bundle
from kneegrade.bundles.folder import SHIPPED, ModelFolder
from kneegrade.bundles.network import Network
from kneegrade.grading.calibration import Calibration
from kneegrade.grading.preprocess import Preprocessing
from kneegrade.images.filters import DIGEST_BYTES
from kneegrade.types import Grade, Pixels

KIND = "grading"
NETWORK_FILE = "network.onnx"
SEEN_FILE = "seen.bin"


class GradingSettings(Settings):
    """The `settings` of a grading model's manifest."""

    preprocessing: Preprocessing
    calibration: Calibration


class GradingModel:
    """Grades joint crops."""

    def __init__(self, folder: ModelFolder = None, *, threads: int | None = None) -> None:
        self.bundle = open_grading_bundle(folder)
        self._settings = self.bundle.settings(GradingSettings)
        self._network = Network(self.bundle.read(NETWORK_FILE), threads=threads)

    def grade(self, crop: Pixels) -> Grade:
        """Grade one crop."""
        scores = self._network(self._settings.preprocessing(crop))
        return self._settings.calibration.grade(scores[None])[0]


def open_grading_bundle(folder: ModelFolder) -> Bundle:
    """Open a grading model's folder, or the shipped one."""
    return read_bundle(SHIPPED / "default" if folder is None else folder, kind=KIND)


def seen_pictures(bundle: Bundle) -> set[bytes]:
    """The digests of the pictures that a model was trained or calibrated on."""
    content = bundle.read(SEEN_FILE)
    return {content[at : at + DIGEST_BYTES] for at in range(0, len(content), DIGEST_BYTES)}
