"""What each stage relies on, measured on knees that it has not seen."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from kneegrade.prognosis.fit import forest_arrays
from kneegrade.prognosis.model import shap_values
from kneegrade.studies.prognosis.candidates import Candidate
from kneegrade.studies.prognosis.crossval import Sample, fit_two_stages
from kneegrade.types import Floats

_MOST_KNEES_EXPLAINED = 200  # In a fold; SHAP's time grows with the knees and the trees' size.
_ROWS_AT_ONCE = 250_000


def fold_importance(
    candidate: Candidate, sample: Sample, *, fold: int, seed: int, permutations: int
) -> list[dict[str, Any]]:
    """For each stage and feature: the mean loss of AUC when it is shuffled, and mean |SHAP|."""
    out = list(sample.held_out(seed))[fold]
    rng, results = np.random.default_rng((seed, fold)), []
    for at, forest in enumerate(fit_two_stages(candidate, sample.part(~out), seed).stages_):
        judged = sample.part(out & (sample.outcomes >= at))
        rows, worse = judged.rows, judged.outcomes > at
        if worse.all() or not worse.any():
            results.append(dict.fromkeys(("permutation", "shap"), [np.nan] * rows.shape[1]))
            continue
        whole = _areas(forest.predict_proba(rows)[None, :, 1], worse)[0]
        batches = np.array_split(range(permutations), -(-permutations * len(rows) // _ROWS_AT_ONCE))
        shuffled = [
            np.concatenate(
                [
                    _areas(_shuffled_votes(forest, rows, column, len(one), rng), worse)
                    for one in batches
                ]
            ).mean()
            for column in range(rows.shape[1])
        ]
        explained = rng.permutation(rows)[:_MOST_KNEES_EXPLAINED]
        shap = np.abs(shap_values(forest_arrays(forest), explained)).mean(0)
        results.append({"permutation": (whole - shuffled).tolist(), "shap": shap.tolist()})
    return results


def _shuffled_votes(
    forest: Any, rows: Floats, column: int, times: int, rng: np.random.Generator
) -> Floats:
    # Many shuffles give a knee the same value again, so each pair is put to the forest once.
    values, codes = np.unique(rows[:, column], return_inverse=True)
    drawn = rng.permuted(np.tile(codes, (times, 1)), axis=1)
    pairs, place = np.unique(np.arange(len(rows)) * len(values) + drawn, return_inverse=True)
    changed = rows[pairs // len(values)]
    changed[:, column] = values[pairs % len(values)]
    return np.asarray(forest.predict_proba(changed)[:, 1][place.reshape(drawn.shape)])


def _areas(scores: Floats, worse: Any) -> Floats:
    """The AUC of each row of scores, by Mann and Whitney's ranks."""
    mean_rank = rankdata(scores, axis=1)[:, worse].mean(1)
    return np.asarray((mean_rank - (worse.sum() + 1) / 2) / (~worse).sum())
