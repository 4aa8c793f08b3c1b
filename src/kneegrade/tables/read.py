"""The one reader of users' tables, as people and spreadsheets really save them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from kneegrade.errors import KneegradeError, TableError, require_extra

MAX_TABLE_BYTES = 200_000_000
_HEADER_WITHIN_ROWS = 50
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]

Rows = Iterable[Sequence[str]]


def read_table(path: Path, *, required: Sequence[str], only: Sequence[str] = ()) -> pd.DataFrame:
    """Read CSV, TSV, xlsx, Parquet, JSON Lines, SAS, Stata or SPSS, with cells as trimmed text.

    The header is the first row that names all `required` columns, in any letter case, so a title
    may stand above it. Empty rows are dropped. The index is the row number that a spreadsheet
    shows, for messages. With `only`, other columns are not kept.
    """
    fewest_absent = list(required)
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise TableError(f"{path} is over the limit of {MAX_TABLE_BYTES // 10**6} MB.")
        for rows in _readings(path):
            numbered = enumerate(rows, start=1)
            for _, cells in islice(numbered, _HEADER_WITHIN_ROWS):
                header = [_column_name(cell) for cell in cells]
                if not (absent := [name for name in required if name not in header]):
                    return _frame(path, header, numbered, only)
                fewest_absent = min(fewest_absent, absent, key=len)
    except KneegradeError:
        raise
    except Exception as error:  # Each format's library has its own types for a damaged file.
        cause = getattr(error, "strerror", None) or error
        raise TableError(f"{path} cannot be read: {cause}") from error
    raise TableError(f"{path} has no column called {', '.join(fewest_absent)}.")


def _readings(path: Path) -> Iterator[Rows]:
    """Each way to see the file as rows: a workbook's sheets, or a text file's separators."""
    match path.suffix.lower():
        case ".xlsx" | ".xlsm":
            sheets = pd.read_excel(path, None, header=None, dtype=str, keep_default_na=False)
            yield from map(_cells, sheets.values())
        case ".parquet":
            require_extra("parquet", "pyarrow")
            frame = pd.read_parquet(path)
            yield [list(frame.columns), *_cells(frame)]
        case ".sas7bdat" | ".xpt" | ".dta" | ".sav" as ending:
            yield _statistical(path, ending)
        case ".jsonl":
            frame = pd.read_json(path, lines=True, dtype=False)
            yield [list(frame.columns), *_cells(frame)]
        case _:
            text = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=1).best()
            if text is None:
                raise TableError(f"{path} is not text that can be read; save it as UTF-8 CSV.")
            for separator in _SEPARATORS:
                lines = io.StringIO(str(text), newline="")
                yield csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _statistical(path: Path, ending: str) -> Rows:
    """A value with a label becomes `2: Female`."""
    require_extra("prognosis", "pyreadstat")
    import pyreadstat

    reader = getattr(pyreadstat, f"read_{'xport' if ending == '.xpt' else ending[1:]}")
    columns, about = reader(str(path), output_format="dict")
    yield list(columns)
    labels = [about.variable_value_labels.get(name, {}) for name in columns]
    for row in zip(*columns.values(), strict=True):
        yield [
            f"{_text(value)}: {known[value]}" if value in known else _text(value)
            for value, known in zip(row, labels, strict=True)
        ]


def _text(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.15g}"
    return "" if value is None else str(value)


def _cells(frame: pd.DataFrame) -> Rows:
    return frame.astype("string").fillna("").to_numpy().tolist()  # type: ignore[no-any-return]


def _column_name(cell: str) -> str:
    return re.sub(r"[\s()\[\]-]+", "_", cell.lower()).strip("_")


def _frame(
    path: Path,
    header: list[str],
    numbered: Iterable[tuple[int, Sequence[str]]],
    only: Sequence[str],
) -> pd.DataFrame:
    kept = [at for at, name in enumerate(header) if name and (name in only or not only)]
    named = [header[at] for at in kept]
    if repeated := sorted({name for name in named if named.count(name) > 1}):
        raise TableError(f"{path} has more than one column called {', '.join(repeated)}.")
    records = {}
    for number, raw in numbered:
        if any(cell.strip() for cell in raw[len(header) :]):
            raise TableError(
                f"{path}, row {number}: more cells than the header has. "
                "Put quotes around a value that holds the separator."
            )
        cells = [raw[at].strip() if at < len(raw) else "" for at in kept]
        repeats_header = _column_name(cells[0]) == named[0] and [*map(_column_name, cells)] == named
        if any(cells) and not repeats_header:
            records[number] = cells
    return pd.DataFrame(list(records.values()), index=list(records), columns=named, dtype=object)
