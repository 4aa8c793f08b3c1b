"""What the API takes and gives."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from kneegrade import types
from kneegrade.batch.rows import known_widths
from kneegrade.prognosis import reference
from kneegrade.prognosis.columns import FEATURES
from kneegrade.types import Side

Chance = Annotated[float, Field(ge=0, le=1)]
Grade = Annotated[int, Field(ge=0, le=4)]
Coordinate = Annotated[int, Field(ge=-100_000, le=100_000)]
MOST_KNEES = 8


class Strict(BaseModel):
    """A misspelt field is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Problem(BaseModel):
    """Why a request failed."""

    reason: str
    detail: str


class Box(Strict):
    """Pixels of the film, before the box is turned about its middle by `tilt`."""

    x0: Coordinate
    y0: Coordinate
    x1: Coordinate
    y1: Coordinate


class Correction(Strict):
    """A knee to grade: one that the finder gave, or a box, or that knee with a new box."""

    found: Annotated[int, Field(ge=0)] | None = None
    box: Box | None = None
    tilt: Annotated[float, Field(ge=-360, le=360)] = 0
    side: Side | None = None

    def plain(self) -> types.Correction:
        """As the Grader takes it."""
        box = types.Box(**self.box.model_dump()) if self.box else None
        return types.Correction(found=self.found, box=box, tilt=self.tilt, side=self.side)


class Place(BaseModel):
    """Which knee, and where."""

    side: Side
    side_source: str
    box: Box
    tilt: float
    note: str


class Outlook(BaseModel):
    """The built-in eight-year chances of KL01, KL2 and KL34, with 95% limits."""

    risks: list[float]
    low: list[float]
    high: list[float]


class Knee(Place):
    """A graded knee. `widths` has the joint space columns of `kneegrade grade` that are known."""

    kl: int
    probabilities: list[float]
    p_oa: float
    kl_low: int
    kl_high: int
    widths: dict[str, float]
    jsw_reason: str
    outlook: Outlook | None


class Refusal(Problem):
    """Why a film, or one knee on it, has no grade."""

    place: Place | None


class Film(BaseModel):
    """All that was graded or refused on one film."""

    model: str
    calibrated_on: str
    knees: list[Knee]
    refusals: list[Refusal]
    view: str
    study_uid: str
    sop_uid: str
    spacing_source: str | None

    @classmethod
    def of(cls, result: types.FilmResult) -> "Film":
        """Nothing that names the patient is passed on."""
        return cls(
            model=result.model,
            calibrated_on=result.calibrated_on,
            knees=[_knee(knee) for knee in result.knees],
            refusals=[
                Refusal(
                    reason=one.reason,
                    detail=one.detail,
                    place=_place(one.place) if one.place else None,
                )
                for one in result.refusals
            ],
            view=result.identity.view,
            study_uid=result.identity.study_uid,
            sop_uid=result.identity.sop_uid,
            spacing_source=result.spacing and result.spacing.source,
        )


def _place(place: types.Place) -> Any:
    return {name: getattr(place, name) for name in Place.model_fields} | {
        "box": place.box._asdict()
    }


def _knee(knee: types.GradedKnee) -> Knee:
    outlook = reference.outlook_of(knee)
    return Knee(
        **_place(knee),
        **{
            name: getattr(knee, name)
            for name in ("kl", "probabilities", "p_oa", "kl_low", "kl_high")
        },
        widths=known_widths(knee.joint_space),
        jsw_reason=knee.joint_space.reason,
        outlook=outlook
        and Outlook(**{name: one.tolist() for name, one in outlook._asdict().items()}),
    )


_MEASURES: dict[str, Any] = {
    name: (float | None, Field(None, ge=one.low, le=one.high, description=one.unit or None))
    for name, one in FEATURES.items()
    if name not in ("kl", "sex")
}
_MEASURES["sex"] = (Literal["female", "male"] | None, None)
Baseline = create_model(
    "Baseline",
    __base__=Strict,
    __doc__="A knee at baseline, as in a COHORT. Only what the model uses is needed.",
    kl=(Grade | None, None),
    probabilities=(Annotated[list[Chance], Field(min_length=5, max_length=5)] | None, None),
    other_knee_kl=(Grade | None, None),
    **_MEASURES,
)


class Forecast(BaseModel):
    """As the columns of `kneegrade prognosis predict`. Only the built-in outlook has limits."""

    p_kl01: float | None
    p_kl2: float | None
    p_kl34: float | None
    predicted: Literal["KL01", "KL2", "KL34"] | None
    p_kl01_low: float | None = None
    p_kl01_high: float | None = None
    p_kl2_low: float | None = None
    p_kl2_high: float | None = None
    p_kl34_low: float | None = None
    p_kl34_high: float | None = None
    p_already_kl34: float | None
    flags: list[str]
    forecast_years: float
    prognosis_model: str
    note: str


class Health(BaseModel):
    """The server is up, with these models."""

    status: Literal["ok"] = "ok"
    version: str
    model: str
    prognosis_model: str
