"""From a labelled dataset to a calibrated model folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from kneegrade import __version__
from kneegrade.anatomy.finder import AnyFinder
from kneegrade.bundles import write_bundle
from kneegrade.bundles.network import Network
from kneegrade.datasets import Case
from kneegrade.datasets.splitting import assign_splits
from kneegrade.evaluation.calibrate import calibrated_loss, fit_calibration
from kneegrade.evaluation.scores import Scores
from kneegrade.grading.model import KIND, NETWORK_FILE, SEEN_FILE, GradingSettings
from kneegrade.progress import SILENT, Progress
from kneegrade.stats import metrics
from kneegrade.training.crops import Crops, cache_crops
from kneegrade.training.export import export_onnx
from kneegrade.training.loop import Predict, Task, Trainer, choose_device
from kneegrade.training.networks import GradingNetwork, ordinal_loss
from kneegrade.training.recipe import Recipe
from kneegrade.training.workspace import open_workspace
from kneegrade.types import GRADES, Integers, Pixels

_EXPORT_CHECK_KNEES = 32


def train(
    cases: Sequence[Case],
    output: Path,
    recipe: Recipe,
    *,
    finder: AnyFinder,
    seed: int = 0,
    device: str = "auto",
    one_file_per_person: bool = False,
    credit: str = "",
    progress: Progress = SILENT,
) -> None:
    """Train, export and calibrate a grading model. The same call resumes a run that was killed.

    The `val` split picks the epoch and fits the calibration. A `test` split is never scored.
    """
    hardware = choose_device(device)
    with open_workspace(output) as workspace:
        torch.manual_seed(seed)
        network = GradingNetwork(recipe.network)
        crops = cache_crops(
            cases,
            workspace.cache,
            recipe.preprocessing,
            finder=finder,
            one_file_per_person=one_file_per_person,
            progress=progress,
        )
        data = _Data.split(crops, recipe, seed=seed)
        workspace.claim(recipe.model_dump(), seed, data.contents())
        progress.say(
            f"Training on {len(data.training)} knees and validating on {len(data.validation)}, "
            f"on the {'GPU' if hardware.type == 'cuda' else 'CPU'}."
        )
        trainer = Trainer(network, data.task(), recipe.schedule, seed=seed, device=hardware)
        best = trainer.fit(workspace.checkpoint, progress)
        progress.say("Exporting and calibrating.")
        bands = data.validation_bands()
        half = recipe.network.half_precision_file
        content = export_onnx(best, bands[:_EXPORT_CHECK_KNEES], half=half)
        training = {
            "kneegrade": __version__,
            "data": {"credit": credit, **data.counts(), "left_out": crops.refused},
            "seed": seed,
            "recipe": recipe.model_dump(),
            "epochs": trainer.history,
        }
        scores = np.stack(list(map(Network(content), bands)))
        _write_calibrated(output, content, scores, data, training)


@dataclass(frozen=True)
class _Data:
    """The crops, and the positions of those that train and those that validate."""

    crops: Crops
    recipe: Recipe
    training: list[int]
    validation: list[int]

    @classmethod
    def split(cls, crops: Crops, recipe: Recipe, *, seed: int) -> "_Data":
        splits = np.array(assign_splits(crops.cases, crops.duplicates, seed=seed))
        training, validation = (np.flatnonzero(splits == one).tolist() for one in ("train", "val"))
        return cls(crops, recipe, training, validation)

    def task(self) -> Task:
        loss = partial(ordinal_loss, ordinal_weight=self.recipe.schedule.ordinal_weight)
        return Task(
            size=len(self.training), example=self._example, loss=loss, validate=self._validate
        )

    def grades(self, positions: list[int]) -> Integers:
        return np.array([self.crops.cases[at].kl for at in positions])

    def validation_bands(self) -> list[Pixels]:
        return [self.crops.band(at) for at in self.validation]

    def contents(self) -> list[object]:
        return [
            [(self.crops.digests[at].hex(), self.crops.cases[at].kl) for at in positions]
            for positions in (self.training, self.validation)
        ]

    def counts(self) -> dict[str, object]:
        return {
            name: {
                "people": len({self.crops.cases[at].person for at in positions}),
                "knees_by_grade": np.bincount(self.grades(positions), None, len(GRADES)).tolist(),
            }
            for name, positions in (("train", self.training), ("val", self.validation))
        }

    def _example(self, index: int, rng: Generator) -> tuple[Pixels, int]:
        at, augment = self.training[index], self.recipe.augmentation
        band = self.recipe.preprocessing(augment(self.crops.crop(at), rng))
        return augment.misjudge_polarity(band, rng), self.crops.cases[at].kl

    def _validate(self, predict: Predict) -> dict[str, float]:
        scores, reference = predict(self.validation_bands()), self.grades(self.validation)
        matrix = metrics.confusion(reference, scores.argmax(1), len(GRADES), np.ones(len(scores)))
        agreement = metrics.agreement(matrix)
        return {
            "loss": calibrated_loss(scores, reference),
            **{name: agreement[name] for name in ("accuracy", "kappa_quadratic")},
        }


def _write_calibrated(
    output: Path, network: bytes, scores: Pixels, data: _Data, training: dict[str, Any]
) -> None:
    reference = data.grades(data.validation)
    calibration = fit_calibration(scores, reference)
    people = [data.crops.cases[at].person for at in data.validation]
    estimates = Scores(calibration.grade(scores), reference.tolist()).estimates(people)
    seen = sorted({data.crops.digests[at] for at in data.training + data.validation})
    write_bundle(
        output,
        kind=KIND,
        files={NETWORK_FILE: network, SEEN_FILE: b"".join(seen)},
        settings=GradingSettings(preprocessing=data.recipe.preprocessing, calibration=calibration),
        training=training,
        results={
            "note": "These knees chose the epoch and fitted the calibration, so they flatter it.",
            "val": {name: estimate._asdict() for name, estimate in estimates.items()},
        },
    )
