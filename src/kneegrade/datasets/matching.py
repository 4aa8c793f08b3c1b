"""Pick the knee on a film that a reference grade is about."""

from collections.abc import Sequence
from typing import TypeVar

from kneegrade.types import GradedKnee, Knee, Place, Refusal, Side

AnyKnee = TypeVar("AnyKnee", Knee, GradedKnee)


def match_knee(side: Side, found: Sequence[AnyKnee | Refusal]) -> AnyKnee | Refusal:
    """Return the knee on that side, or why there is none to use."""
    if len(found) == 1:
        place = _place(found[0])
        # Anatomy is not held against the table, since the picture may have been mirrored.
        if not place or place.side_source != "dicom" or side in ("unknown", place.side):
            return found[0]
    elif side == "unknown":
        return Refusal("side_needed", f"it shows {len(found)} knees, and no side is given")
    on_side = [one for one in found if (place := _place(one)) and place.side == side]
    if len(on_side) != 1:
        return Refusal("side_not_found", f"it shows {len(on_side)} {side} knees")
    return on_side[0]


def _place(found: Knee | GradedKnee | Refusal) -> Place | None:
    return found if isinstance(found, GradedKnee) else found.place
