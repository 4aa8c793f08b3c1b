"""The one splitter: whole people, with classes spread as evenly as that allows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import StratifiedKFold

from kneegrade.errors import DatasetError
from kneegrade.types import Integers


def person_folds(
    people: Sequence[object] | NDArray[Any], classes: ArrayLike, *, folds: int, seed: int
) -> Integers:
    """Return each row's fold. People are stratified by their highest class."""
    _, person_of_row = np.unique(np.asarray(people), return_inverse=True)
    highest = np.zeros(person_of_row.max() + 1, dtype=np.int64)
    np.maximum.at(highest, person_of_row, np.asarray(classes))
    if len(highest) < folds:
        raise DatasetError(f"Splitting needs at least {folds} people; there are {len(highest)}.")
    # A class with fewer people than folds cannot be spread, so it joins the commonest.
    sizes = np.bincount(highest)
    highest[sizes[highest] < folds] = sizes.argmax()
    fold_of_person = np.empty_like(highest)
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    for fold, (_, members) in enumerate(splitter.split(highest, highest)):
        fold_of_person[members] = fold
    return fold_of_person[person_of_row]
