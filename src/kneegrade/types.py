"""The central types. Data moves one way: file, Radiograph, Knee, Grade, FilmResult."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Side = Literal["left", "right", "unknown"]

GRADES = (0, 1, 2, 3, 4)
FIRST_OA_GRADE = 2


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What a DICOM header says about a film; empty for other formats."""

    study_uid: str = ""
    sop_uid: str = ""
    view: str = ""
    side: Side = "unknown"
    mirrored: bool = False  # By the header: once upright, the patient's right is on the right.
    # Kept out of repr, and so out of logs and tracebacks.
    person: str = field(default="", repr=False)
    accession: str = field(default="", repr=False)
    study_date: str = field(default="", repr=False)


class Spacing(NamedTuple):
    """Millimetres from row to row and from column to column, and where they were measured."""

    row_mm: float
    column_mm: float
    source: Literal["calibrated", "detector", "unspecified"]


@dataclass(frozen=True, eq=False)
class Radiograph:
    """One grey picture as it would be displayed, from 0 (darkest) to 1 (brightest)."""

    pixels: Pixels = field(repr=False)
    identity: Identity = Identity()
    spacing: Spacing | None = None


class Box(NamedTuple):
    """A rectangle in pixels of the film; `x1` and `y1` lie just outside it."""

    x0: int
    y0: int
    x1: int
    y1: int


@dataclass(frozen=True, kw_only=True)
class Place:
    """Which knee this is, and where it lies on its film.

    Attributes:
        box: The square that was graded, before it is turned about its middle by `tilt`.
        tilt: Degrees clockwise; near 90 or 180 on a film that was turned.
        side_source: `dicom`, `position`, `anatomy`, or empty when the side is unknown.
        note: What was assumed about the side, or what contradicts it.
    """

    box: Box
    tilt: float = 0
    side: Side = "unknown"
    side_source: str = ""
    note: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Knee:
    """One joint, cut from its film."""

    place: Place
    crop: Pixels = field(repr=False)


class SimilarCase(NamedTuple):
    """A training knee, its reader's grade, and how far away its scaled features lie."""

    file: str
    kl: int
    distance: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """What was graded, and maps of the same size from 0 to 1, where the network has them.

    Attributes:
        heat: Where the evidence for the given grade lies; `heat_source` says whose.
        attention: The weights of the attended pooling.
    """

    crop: Pixels
    heat: Pixels | None
    attention: Pixels | None
    heat_source: str


@dataclass(frozen=True, kw_only=True)
class Grade:
    """A Kellgren-Lawrence grade and how sure it is.

    Attributes:
        kl: The most probable grade.
        probabilities: Calibrated probabilities of KL 0 to 4.
        kl_low: With `kl_high`, a range meant to hold the reader's grade for 90% of knees.
        similar: The nearest training knees, from a model that was asked to keep its cases.
        explanation: Pictures, when they were asked for.
    """

    kl: int
    probabilities: tuple[float, ...]
    kl_low: int
    kl_high: int
    similar: tuple[SimilarCase, ...] = ()
    explanation: Explanation | None = field(default=None, repr=False, compare=False)

    @property
    def p_oa(self) -> float:
        """The probability of KL 2 or more."""
        return sum(self.probabilities[FIRST_OA_GRADE:])


@dataclass(frozen=True, kw_only=True)
class GradedKnee(Grade, Place):
    """A knee's place and its grade."""


@dataclass(frozen=True)
class Refusal:
    """Why a film, or one knee on it, has no grade."""

    reason: str
    detail: str
    place: Place | None = None


@dataclass(frozen=True, kw_only=True)
class FilmResult:
    """All that was graded or refused on one film, and the model that did it."""

    model: str
    digest: bytes = field(default=b"", repr=False)  # The same for repeats of one picture.
    knees: tuple[GradedKnee, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    identity: Identity = Identity()
    spacing: Spacing | None = None
