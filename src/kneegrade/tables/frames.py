"""Hand pandas frames to the table writers."""

import re
from collections.abc import Iterator

import pandas as pd

from kneegrade.tables.write import Columns, Row

_DECIMALS = 4
# No leading zero and few enough digits, so that nothing is lost in becoming a number.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,8})(\.\d{1,6})?|")
_ALWAYS_TEXT = re.compile(r"person|accession|.*(id|date)")


def frame_rows(frame: pd.DataFrame) -> tuple[Columns, Iterator[Row]]:
    """A frame's columns and rows, in which a missing value is None."""
    kinds = {"i": int, "f": float}
    columns = {str(name): kinds.get(kind.kind, str) for name, kind in frame.dtypes.items()}

    def rows() -> Iterator[Row]:
        for start in range(0, len(frame), 10_000):
            part = frame.iloc[start : start + 10_000].round(_DECIMALS)
            for cells in part.astype(object).where(part.notna(), None).to_numpy().tolist():
                yield dict(zip(columns, cells, strict=True))

    return columns, rows()


def with_numbers(text: pd.DataFrame) -> pd.DataFrame:
    """Make numbers of the text columns that hold nothing else, other than ids."""
    frame = text.where(text != "")
    for name in map(str, text):
        cells = text[name].unique()
        if not _ALWAYS_TEXT.fullmatch(name) and all(map(_PLAIN_NUMBER.fullmatch, cells)):
            if any(len(cell.partition(".")[2]) > _DECIMALS for cell in cells):
                continue
            numbers = frame[name].astype(float)
            frame[name] = numbers if any("." in cell for cell in cells) else numbers.astype("Int64")
    return frame
