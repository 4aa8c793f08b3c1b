"""A study's download: tables found by name, anywhere under a folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from kneegrade.errors import DatasetError, TableError
from kneegrade.files import walk
from kneegrade.tables import cells
from kneegrade.tables.people import person_key
from kneegrade.tables.read import read_table

_ENDINGS = (".txt", ".tab", ".csv", ".sas7bdat", ".dta", ".sav")  # The first is preferred.


@dataclass(frozen=True)
class Sheet:
    """Some columns of one table, and each row's person."""

    path: Path
    text: pd.DataFrame
    person: "pd.Series[str]"

    def numbers(self, column: str, **limits: float) -> "pd.Series[float]":
        """A column by its codes; all NaN if the table lacks it."""
        if column not in self.text:
            return pd.Series(np.nan, self.text.index)
        # A bare letter is one of SAS's kinds of missing value.
        coded = self.text[column].str.replace(r"^(?i:[a-z_])(:.*)?$", "", regex=True)
        return cells.numbers(coded, self.path, **limits)  # type: ignore[arg-type]

    def by_person(self, columns: dict[str, str]) -> pd.DataFrame:
        """Rename some columns of a table that has one row a person."""
        if (repeats := self.person.duplicated()).any():
            raise TableError(f"{self.path}, row {repeats.idxmax()}: this person is listed twice.")
        values = pd.DataFrame({name: self.numbers(column) for name, column in columns.items()})
        return values.set_axis(self.person)

    def where(self, kept: "pd.Series[bool]") -> "Sheet":
        """Some of the rows."""
        return Sheet(self.path, self.text[kept], self.person[kept])


class Release:
    """The files under a folder."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise DatasetError(f"{folder} is not a folder.")
        self._folder = folder
        tables = [path for path in walk([folder]) if path.suffix.lower() in _ENDINGS]
        self._files = sorted(tables, key=lambda path: _ENDINGS.index(path.suffix.lower()))

    def has(self, name: str) -> bool:
        """Whether a table is there; a `*` in its name stands for anything."""
        return bool(self._matches(name))

    def sheet(
        self, name: str, person: str, required: Sequence[str], optional: Sequence[str] = ()
    ) -> Sheet:
        """Read one table. Names of files and columns match in any letter case."""
        if not (found := self._matches(name)):
            raise DatasetError(f"{self._folder} has no table called {name}, at any depth.")
        path, *others = (one for one in found if one.suffix.lower() == found[0].suffix.lower())
        for other in others:
            if other.read_bytes() != path.read_bytes():
                raise DatasetError(f"{path} and {other} are two versions of {name}; keep one.")
        text = read_table(path, required=(person, *required), only=(person, *required, *optional))
        return Sheet(path, text, text[person].map(person_key))

    def _matches(self, name: str) -> list[Path]:
        pattern = re.compile(name.replace("*", ".*"), re.IGNORECASE)
        return [path for path in self._files if pattern.fullmatch(path.stem)]
