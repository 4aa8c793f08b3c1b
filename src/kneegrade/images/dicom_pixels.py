"""Decode DICOM pixel data, with one decoder chosen for each transfer syntax."""

from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.pixels.decoders.base import get_decoder

from kneegrade.errors import UnreadableError
from kneegrade.images import codestreams

_NATIVE = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}


def stored_pixels(dataset: Dataset) -> NDArray[Any]:
    """Return the stored values: rows x columns, with a last axis for RGB."""
    syntax = _transfer_syntax(dataset)
    if syntax in uid.UncompressedTransferSyntaxes:
        return _native(dataset, syntax)
    if syntax == uid.RLELossless:
        array, bits = _run_length(dataset), int(dataset.BitsStored)
    elif codec := codestreams.CODECS.get(syntax):
        array, bits = codec(_frame(dataset), (dataset.Rows, dataset.Columns))
        if syntax in uid.JPEGTransferSyntaxes and dataset.get("PixelRepresentation"):
            bits = min(bits, int(dataset.BitsStored))
    else:
        raise UnreadableError("unsupported", f"no decoder for the transfer syntax {syntax.name}")
    if array.ndim == 3:
        is_luma_first = str(dataset.PhotometricInterpretation).startswith("YBR_FULL")
        return array[..., 0] if is_luma_first else array
    return _with_sign(array, bits, signed=bool(dataset.get("PixelRepresentation")))


def _transfer_syntax(dataset: Dataset) -> uid.UID:
    stated = getattr(dataset, "file_meta", Dataset()).get("TransferSyntaxUID")
    encoding: Any = dataset.original_encoding
    return uid.UID(stated or _NATIVE.get(encoding, uid.ExplicitVRLittleEndian))


def _native(dataset: Dataset, syntax: uid.UID) -> NDArray[Any]:
    try:
        array, _ = get_decoder(syntax).as_array(dataset, index=0)
    except ValueError as error:
        if "less than expected" in str(error):
            raise UnreadableError("truncated", "the pixel data ends early") from error
        raise
    return array


def _frame(dataset: Dataset) -> bytes:
    return get_frame(dataset.PixelData, 0, number_of_frames=1)


def _run_length(dataset: Dataset) -> NDArray[Any]:
    kind = np.dtype(f"<u{dataset.BitsAllocated // 8}")
    shape = (int(dataset.get("SamplesPerPixel") or 1), dataset.Rows, dataset.Columns)
    values = np.frombuffer(imagecodecs.dicomrle_decode(_frame(dataset), kind), kind)
    if values.size != np.prod(shape):
        raise UnreadableError("damaged", "the RLE data does not fill the picture exactly")
    planes = values.reshape(shape)
    return planes[0] if len(planes) == 1 else np.moveaxis(planes, 0, -1)


def _with_sign(array: NDArray[Any], bits: int, *, signed: bool) -> NDArray[Any]:
    # The header's signedness wins over the stream's, which most codecs cannot record.
    spare = 8 * array.itemsize - bits
    values = array.view(f"{'i' if signed else 'u'}{array.itemsize}")
    return (values << spare) >> spare if spare > 0 else values
