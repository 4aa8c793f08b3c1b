"""Find one picture under two names, also when re-saved, resized, mirrored or inverted."""

from collections.abc import Iterator, Sequence

import numpy as np

from kneegrade.grading.preprocess import Band
from kneegrade.types import Pixels

_THUMBNAIL = Band(width=48, height=32, joint_line=0.5, contrast_scale=0.03)
# Two OAI knees reach 0.80 at most; a copy saved at JPEG quality 60 keeps 0.95.
_SAME_PICTURE = 0.92
_BLOCK = 512


def signature(pixels: Pixels) -> Pixels:
    """A unit-length thumbnail of the picture's fine detail."""
    thumbnail = _THUMBNAIL(pixels)
    return np.asarray(thumbnail / max(float(np.linalg.norm(thumbnail)), 1e-6))


def same_pictures(signatures: Sequence[Pixels]) -> Iterator[tuple[int, int]]:
    """Yield the positions of each pair that shows one picture, the earlier first."""
    stack = np.stack(signatures)
    flat = stack.reshape(len(stack), -1)
    for start in range(0, len(stack), _BLOCK):
        block = stack[start : start + _BLOCK]
        likeness = np.maximum(
            *(
                np.abs(view.reshape(len(block), -1) @ flat[start:].T)
                for view in (block, block[:, :, ::-1])
            )
        )
        for first, second in np.argwhere(np.triu(likeness >= _SAME_PICTURE, 1)) + start:
            yield int(first), int(second)
