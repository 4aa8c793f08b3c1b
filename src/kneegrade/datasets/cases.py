"""One labelled knee, and the spellings that people use for its fields."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from kneegrade.tables.people import person_key
from kneegrade.types import Side

Split = Literal["train", "val", "test"]

SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
SIDES: dict[str, Side] = {
    **dict.fromkeys(("l", "left"), "left"),
    **dict.fromkeys(("r", "right"), "right"),
    **dict.fromkeys(("", "unknown"), "unknown"),
}
GRADE_PREFIX = r"(?:kl|grade|g)?[ _-]*"
_OAI_NAME = re.compile(r"(9\d{6})_?([LR])(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Case:
    """A file and its reference grade. `person` is empty until something states it."""

    path: Path
    kl: int
    person: str = ""
    side: Side = "unknown"
    split: Split | None = None
    point: tuple[float, float] | None = None  # Inside the knee; it then counts, not the side.
    shares_film: bool = False  # Another case is about another knee in the same file.

    def with_named_side(self) -> "Case":
        """Take a side that is not stated from an OAI name, such as `9001695L`."""
        oai = _OAI_NAME.match(self.path.name)
        return replace(self, side=SIDES[oai[2].lower()]) if oai and self.side == "unknown" else self

    def person_key(self, dicom_person: str) -> str:
        """Who this is: as stated, else from DICOM, else from an OAI name; empty if unknown."""
        oai = _OAI_NAME.match(self.path.name)
        return person_key(self.person or dicom_person or (oai[1] if oai else ""))
