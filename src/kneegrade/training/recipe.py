"""Recipes: all that decides a training run, apart from its data and seed."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field

from kneegrade.bundles import Settings
from kneegrade.bundles.folder import KindOfSettings
from kneegrade.errors import UsageError
from kneegrade.grading.preprocess import Preprocessing
from kneegrade.training.augment import Augmentation


class Architecture(Settings):
    """The network, and how it is exported."""

    backbone: str
    pretrained: bool
    dropout: float = Field(ge=0, lt=1)
    stochastic_depth: float = Field(ge=0, lt=1)
    mirror_average: bool
    half_precision_file: bool


class Schedule(Settings):
    """The optimisation."""

    epochs: int = Field(ge=1)
    batch_size: int = Field(ge=2)
    learning_rate: float = Field(gt=0)
    warm_up: float = Field(ge=0, lt=1)
    weight_decay: float = Field(ge=0)
    average_epochs: float = Field(ge=0)
    mixed_precision: bool


class GradingSchedule(Schedule):
    """The optimisation, with the grading loss."""

    ordinal_weight: float = Field(ge=0)


class Recipe(Settings):
    """`recipes/default.toml` explains each key."""

    network: Architecture
    preprocessing: Preprocessing
    augmentation: Augmentation
    schedule: GradingSchedule


def load_recipe(name_or_path: str) -> Recipe:
    """Load a built-in recipe or a TOML file; keys that it leaves out are the default's."""
    return load_over_default(name_or_path, Path(__file__).parent / "recipes", Recipe)


def load_over_default(
    name_or_path: str, folder: Path, kind: type[KindOfSettings]
) -> KindOfSettings:
    """Load a recipe of any kind, whose built-in ones are in `folder`."""
    built_in = {path.stem: path for path in sorted(folder.glob("*.toml"))}
    path = built_in.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise UsageError(f"{path} is neither a TOML file nor a recipe ({', '.join(built_in)}).")
    values = _read(built_in["default"])
    for section, changes in _read(path).items():
        is_table = isinstance(changes, dict)
        values[section] = values.get(section, {}) | changes if is_table else changes
    return kind.parse(values, source=path, error=UsageError)


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from None
