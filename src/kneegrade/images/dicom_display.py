"""From stored values to the picture that a viewer shows.

The order is fixed: modality table or rescale; the first VOI table, else the first window;
then one inversion at most.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut, apply_windowing

from kneegrade.images.grey import to_grey
from kneegrade.types import Floats, Pixels

# A window that leaves less than this share of the pixels unclipped belongs to other values.
_LEAST_VISIBLE = 0.05


def displayed(stored: NDArray[Any], dataset: Dataset) -> Pixels:
    """Return the picture in grey, from 0 to 1."""
    photometric = dataset.get("PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        return to_grey(apply_color_lut(stored, dataset))
    if stored.ndim == 3:
        return to_grey(stored)
    sample = _modality(stored[::8, ::8].astype(np.float64), dataset)
    use_voi = _voi_shows(sample, dataset)
    inverse = photometric == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"

    def transform(values: NDArray[Any]) -> Pixels:
        shown = _modality(values.astype(np.float64), dataset)
        shown = _voi(shown, dataset) if use_voi else shown
        return (-shown if inverse else shown).astype(np.float32)

    if stored.itemsize > 2:
        return to_grey(transform(stored))
    # Transforming each possible value once is far cheaper than transforming each pixel.
    codes = np.arange(256**stored.itemsize, dtype=f"u{stored.itemsize}")
    return to_grey(transform(codes.view(stored.dtype))[stored.view(codes.dtype)])


def _modality(values: Floats, dataset: Dataset) -> Floats:
    if (table := _first_table(dataset, "ModalityLUTSequence")) is not None:
        return _look_up(values, table, dataset)
    slope, intercept = dataset.get("RescaleSlope") or 1, dataset.get("RescaleIntercept") or 0
    return values * float(slope) + float(intercept)


def _voi(values: Floats, dataset: Dataset) -> Floats:
    if (table := _first_table(dataset, "VOILUTSequence")) is not None:
        return _look_up(values, table, dataset)
    return apply_windowing(values, dataset)


def _voi_shows(sample: Floats, dataset: Dataset) -> bool:
    try:
        shown = _voi(sample, dataset)
    except (KeyError, TypeError, ValueError):  # Half a window, or one without width.
        return False
    return bool(np.mean((shown > shown.min()) & (shown < shown.max())) >= _LEAST_VISIBLE)


def _first_table(dataset: Dataset, keyword: str) -> Dataset | None:
    items = dataset.get(keyword) or []
    return next((item for item in items if item.get("LUTDescriptor") and item.get("LUTData")), None)


def _look_up(values: Floats, table: Dataset, dataset: Dataset) -> Floats:
    # pydicom's own look-up overflows on 8-bit tables and cannot read them from bytes.
    length, first = table.LUTDescriptor[0] or 2**16, table.LUTDescriptor[1]
    entries = table.LUTData
    if isinstance(entries, bytes):
        word = ">u2" if dataset.original_encoding[1] is False else "<u2"
        entries = np.frombuffer(entries, word if len(entries) >= 2 * length else "u1")
    entries = np.asarray(entries[:length], dtype=np.float64)
    return np.asarray(entries.take(np.rint(values - first).astype(np.intp), mode="clip"))
