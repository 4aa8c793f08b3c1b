"""Distillation: finished models whose probabilities a new one learns, beside the grades."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from kneegrade.bundles.network import usable_cores
from kneegrade.errors import DatasetError
from kneegrade.grading.model import GradingModel, seen_pictures
from kneegrade.progress import Progress
from kneegrade.training.crops import Crops
from kneegrade.types import Floats


class Teachers:
    """Any number of model folders, of any recipe."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._models = {folder: GradingModel(folder, threads=1) for folder in folders}
        self.ids = [model.bundle.id for model in self._models.values()]
        self._seen = {at: seen_pictures(model.bundle) for at, model in self._models.items()}

    @property
    def seen(self) -> set[bytes]:
        """The digests of the pictures that they pass knowledge of on."""
        return set().union(*self._seen.values())

    def refuse_leaks(self, crops: Crops) -> None:
        """A pupil could not be scored fairly on a picture that its teacher learned."""
        for case, digest in zip(crops.cases, crops.digests, strict=True):
            for folder, seen in self._seen.items():
                if case.split == "test" and digest in seen:
                    raise DatasetError(
                        f"{case.path} is in the test split, but the teacher {folder} was trained "
                        "or calibrated on it."
                    )

    def opinions(
        self, crops: Crops, positions: Sequence[int], progress: Progress
    ) -> dict[int, Floats]:
        """Their mean probabilities for each of these crops, unchanged; none without teachers."""
        if not self._models:
            return {}

        def ask(at: int) -> Floats:
            crop = crops.crop(at)
            each = [model.grade(crop).probabilities for model in self._models.values()]
            return np.asarray(np.mean(each, axis=0))

        pool = ThreadPoolExecutor(usable_cores())
        try:
            answers = progress.track(pool.map(ask, positions), "Asking teachers", len(positions))
            return dict(zip(positions, answers, strict=True))
        finally:
            pool.shutdown(cancel_futures=True)
