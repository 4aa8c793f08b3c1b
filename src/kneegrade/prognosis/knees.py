"""A table with a row for each knee or person: its text, and its known columns as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from kneegrade.errors import TableError
from kneegrade.prognosis.columns import FEATURES
from kneegrade.tables import cells
from kneegrade.tables.people import person_key
from kneegrade.tables.read import read_table
from kneegrade.types import GRADES

PROBABILITIES = [f"p{kl}" for kl in GRADES]
SIDES = ("left", "right")
_YES_NO = {"yes": 1, "y": 1, "true": 1, "1": 1, "no": 0, "n": 0, "false": 0, "0": 0}
_WORDS: dict[str, tuple[dict[str, float], str]] = {
    "sex": (
        dict.fromkeys(("f", "female", "woman", "w"), 1) | dict.fromkeys(("m", "male", "man"), 0),
        "female or male (codes differ between studies)",
    ),
    "side": ({"l": 0, "left": 0, "r": 1, "right": 1}, "left or right"),
    "outcome": (
        {"kl01": 0, "kl2": 1, "kl34": 2, "kl0": 0, "kl1": 0, "kl3": 2, "kl4": 2},
        "KL01, KL2 or KL34",
    ),
    "read_at_horizon": ({**_YES_NO}, "yes or no"),
}
_LIMITS = {
    **{name: (one.low, one.high, one.unit) for name, one in FEATURES.items()},
    **dict.fromkeys(PROBABILITIES, (0, 1, "")),
    "weight_change_kg": (-200, 200, "kg"),
    "horizon_years": (0.1, 50, "years"),
}
_POUNDS_LIKELY_ABOVE = 135  # As a median of at least ten people.


@dataclass(frozen=True)
class Knees:
    """Both frames are indexed by the row number that a spreadsheet shows."""

    path: Path
    text: pd.DataFrame
    values: pd.DataFrame

    def __len__(self) -> int:
        return len(self.text)

    def column(self, name: str) -> "pd.Series[str]":
        """A column's text; empty if there is no such column."""
        return self.text[name] if name in self.text else pd.Series("", self.text.index, object)

    @property
    def simulated(self) -> bool:
        """Whether any row bears the simulator's mark."""
        return bool(self.column("mark").str.upper().str.contains("SIMULATED").any())

    def where(self, kept: "pd.Series[bool]") -> "Knees":
        """Some of the rows."""
        return Knees(self.path, self.text[kept], self.values[kept])


def read_knees(path: Path, *, required: Sequence[str]) -> Knees:
    """Read a table, and check each column that a COHORT may have."""
    return parse_knees(read_table(path, required=required), path)


def parse_knees(text: pd.DataFrame, path: Path) -> Knees:
    """Check each column that a COHORT may have."""
    if text.empty:
        raise TableError(f"{path} has no rows under its header.")
    values = pd.DataFrame(index=text.index)
    for name in text:
        column = text[name]
        if name in _WORDS:
            values[name] = cells.words(column, path, _WORDS[name][0], expected=_WORDS[name][1])
        elif name in _LIMITS:
            low, high, unit = _LIMITS[name]
            if name == "kl":
                column = column.str.replace(r"(?i)^(kl|grade)[ _-]*(?=\d)", "", regex=True)
            values[name] = cells.numbers(
                column, path, low=low, high=high, unit=unit, whole=name == "kl"
            )
    _check_together(text, values, path)
    return Knees(path, text, values)


def _check_together(text: pd.DataFrame, values: pd.DataFrame, path: Path) -> None:
    weights = values.get("weight_kg", pd.Series()).dropna()
    if len(weights) >= 10 and weights.median() > _POUNDS_LIKELY_ABOVE:
        cell, why = (
            text["weight_kg"][int(weights.index[int(weights.argmax())])],
            f"the median is {weights.median():g}",
        )
        cells.reject(text["weight_kg"], cell, path, f"{why}, so these look like pounds, not kg")
    if given := [name for name in PROBABILITIES if name in values]:
        some = values[given].notna().any(axis=1)
        whole = np.abs(values.reindex(columns=PROBABILITIES).sum(axis=1, skipna=False) - 1) <= 0.03
        if (wrong := some & ~whole).any():
            raise TableError(f"{path}, row {wrong.idxmax()}: p0 to p4 must all add up to 1.")


def match_people(knees: Knees, people: Knees) -> "pd.Series[float]":
    """For each knee, its row in a table of people, or NaN. That table may have a row a side."""

    def keys(table: Knees, names: "pd.Series[str]") -> "pd.Series[str]":
        if "side" not in people.values:
            return names
        return (
            names + "\0" + table.values.reindex(columns=["side"])["side"].map(repr).astype(object)
        )

    named = people.where(people.text["person"] != "")
    exact = keys(named, named.text["person"])
    if (repeats := exact.duplicated()).any():
        raise TableError(f"{people.path}, row {repeats.idxmax()}: this person is listed twice.")
    # A spreadsheet may have dropped leading zeros; such a match counts if it is the only one.
    loose = keys(named, named.text["person"].map(person_key)).drop_duplicates(keep=False)
    names = knees.column("person")
    found = keys(knees, names).map(pd.Series(exact.index, exact))
    return found.fillna(keys(knees, names.map(person_key)).map(pd.Series(loose.index, loose)))


def join_people(knees: Knees, people: Knees) -> tuple[Knees, "pd.Series[bool]"]:
    """Add the people's columns, and tell which knees found their person."""
    rows = match_people(knees, people)
    if both := sorted(
        FEATURES.keys() & set(knees.values.dropna(axis=1, how="all")) & set(people.values)
    ):
        raise TableError(f"{knees.path} and {people.path} both have {', '.join(both)}; keep one.")

    def joined(own: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
        new = [name for name in theirs if name not in knees.text or not any(knees.text[name])]
        return own.assign(**theirs[new].reindex(rows).set_axis(own.index))

    text = joined(knees.text, people.text).fillna("")
    return Knees(knees.path, text, joined(knees.values, people.values)), rows.notna()
