"""Divide a dataset by person, and refuse a division that leaks."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kneegrade.datasets.cases import Case, Split
from kneegrade.errors import DatasetError
from kneegrade.stats.splits import person_folds
from kneegrade.types import Integers

VALIDATION_FOLDS = 6
TEST_FOLDS = 5


def assign_splits(
    cases: Sequence[Case],
    duplicates: Sequence[tuple[int, int]],
    *,
    seed: int,
    with_test: bool = False,
) -> list[Split]:
    """Keep the splits that the dataset states; without a `val`, hold out a sixth of the people.

    Args:
        cases: Each with its person.
        duplicates: Positions of cases that show the same picture.
        seed: Picks the people to hold out.
        with_test: If there is no `test` either, first hold out a fifth for that.
    """
    splits: list[Split] = [case.split or "train" for case in cases]
    for links, what in ((_same_person(cases), "one person"), (duplicates, "the same picture")):
        if leaks := [(a, b) for a, b in links if splits[a] != splits[b]]:
            a, b = leaks[0]
            raise DatasetError(
                f"{cases[a].path} ({splits[a]}) and {cases[b].path} ({splits[b]}) are of {what}, "
                f"which may not sit in two splits. Pairs like this: {len(leaks)}."
            )
    if "train" not in splits:
        raise DatasetError("The dataset has no knees in its train split.")
    wanted: dict[Split, int] = {"test": TEST_FOLDS} if with_test else {}
    wanted["val"] = VALIDATION_FOLDS
    for name, folds in wanted.items():
        if name not in splits:
            training = np.flatnonzero(np.array(splits) == "train")
            groups = linked_people(cases, duplicates)[training].tolist()
            grades = [cases[at].kl for at in training.tolist()]
            for at in training[person_folds(groups, grades, folds=folds, seed=seed) == 0]:
                splits[at] = name
    return splits


def linked_people(cases: Sequence[Case], duplicates: Sequence[tuple[int, int]]) -> Integers:
    """Number each case's person. Two names that share a picture are one, whatever labels say."""
    ends = np.array([*_same_person(cases), *duplicates]).T
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(len(cases),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1])


def _same_person(cases: Sequence[Case]) -> list[tuple[int, int]]:
    first_case: dict[str, int] = {}
    return [(first_case.setdefault(case.person, at), at) for at, case in enumerate(cases)]
