"""Divide a dataset by person, and refuse a division that leaks."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kneegrade.datasets.cases import Case, Split
from kneegrade.errors import DatasetError
from kneegrade.stats.splits import person_folds

VALIDATION_FOLDS = 6


def assign_splits(
    cases: Sequence[Case], duplicates: Sequence[tuple[int, int]], *, seed: int
) -> list[Split]:
    """Keep the splits that the dataset states; without a `val`, hold out a sixth of the people.

    Args:
        cases: Each with its person.
        duplicates: Positions of cases that show the same picture.
        seed: Picks the people to hold out.
    """
    splits: list[Split] = [case.split or "train" for case in cases]
    first_case: dict[str, int] = {}
    same_person = [(first_case.setdefault(case.person, at), at) for at, case in enumerate(cases)]
    for links, what in ((same_person, "one person"), (duplicates, "the same picture")):
        if leaks := [(a, b) for a, b in links if splits[a] != splits[b]]:
            a, b = leaks[0]
            raise DatasetError(
                f"{cases[a].path} ({splits[a]}) and {cases[b].path} ({splits[b]}) are of {what}, "
                f"which may not sit in two splits. Pairs like this: {len(leaks)}."
            )
    training = [at for at, split in enumerate(splits) if split == "train"]
    if not training:
        raise DatasetError("The dataset has no knees in its train split.")
    if "val" not in splits:
        # Two names that share a picture are one person, whatever the labels say.
        ends = np.array([*same_person, *duplicates]).T
        graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(cases),) * 2)
        groups = connected_components(graph, directed=False)[1][training]
        grades = [cases[at].kl for at in training]
        folds = person_folds(groups, grades, folds=VALIDATION_FOLDS, seed=seed)
        for at in np.array(training)[folds == 0]:
            splits[at] = "val"
    return splits
