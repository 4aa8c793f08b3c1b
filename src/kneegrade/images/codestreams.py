"""Decode JPEG, JPEG-LS and JPEG 2000 streams, after checks that the decoders leave out."""

import struct
from collections.abc import Callable
from typing import Any

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from kneegrade.errors import UnreadableError

Shape = tuple[int, int]
Decoded = tuple[NDArray[Any], int]  # The values, and the stream's own bit depth.

_END = b"\xff\xd9"
_ZEROED_SECTOR = bytes(512)
_SCAN = 0xDA
_FRAME_MARKERS = {0xC0, 0xC1, 0xC2, 0xC3, 0xF7}
_TAIL = 32


def _jpeg(stream: bytes, shape: Shape) -> Decoded:
    stream = _up_to_end(stream)
    bits, channels, scan = _jpeg_header(stream, shape)
    # The same space in and out: the DICOM header, not the decoder's guess, says what it is.
    space = "RGB" if channels == 3 else None

    def decode(data: bytes) -> NDArray[Any]:
        return np.asarray(imagecodecs.jpeg_decode(data, colorspace=space, outcolorspace=space))

    array = decode(stream)
    # A flat background is coded as zeros too. But zeros that replaced data code more pixels than
    # it did, so the decoder finishes early and the stream's tail no longer matters.
    if stream.find(_ZEROED_SECTOR, scan) >= 0:
        body = stream[: -len(_END)].rstrip(b"\xff")
        other_tail = bytes(0x33 if byte == 0x55 else 0x55 for byte in body[-_TAIL:])
        if np.array_equal(array, decode(body[:-_TAIL].rstrip(b"\xff") + other_tail + _END)):
            raise _zeroed()
    return array, bits


def _jpeg_ls(stream: bytes, shape: Shape) -> Decoded:
    stream = _up_to_end(stream)
    bits, _, scan = _jpeg_header(stream, shape)
    if stream.find(_ZEROED_SECTOR, scan) >= 0:
        raise _zeroed()
    array = imagecodecs.jpegls_decode(stream)
    return (array if array.shape[:2] == shape else np.moveaxis(array, 0, -1)), bits


def _jpeg_2000(stream: bytes, shape: Shape) -> Decoded:
    if stream.rstrip(b"\0").find(_ZEROED_SECTOR, stream.find(b"\xff\x93")) >= 0:
        raise _zeroed()
    return _high_throughput(stream, shape)


def _high_throughput(stream: bytes, shape: Shape) -> Decoded:
    # As JPEG 2000, but parts of it are stored raw, so long runs of zeros prove nothing.
    stream = _up_to_end(stream)
    start = stream.index(b"\xff\x4f\xff\x51")
    right, bottom, left, top = struct.unpack_from(">4I", stream, start + 8)
    channels, depth = struct.unpack_from(">HB", stream, start + 40)
    _check_shape((bottom - top, right - left), channels, shape)
    # By far the slowest decoder, so it gets the threads that this process allows for pictures.
    return imagecodecs.jpeg2k_decode(stream, numthreads=cv2.getNumThreads()), (depth & 0x7F) + 1


def _up_to_end(stream: bytes) -> bytes:
    # Decoders accept a cut stream in silence, or stall on it. A little padding may follow.
    end = stream.rfind(_END)
    if end < 0 or len(stream[end:].rstrip(b"\0\xff")) > _TAIL:
        raise UnreadableError("truncated", "the compressed pixel data has no end marker")
    return stream[: end + len(_END)]


def _jpeg_header(stream: bytes, shape: Shape) -> tuple[int, int, int]:
    """Return the bit depth, the number of channels and where the scan begins."""
    position, bits, channels = 2, 0, 0
    while stream[position] == 0xFF and (marker := stream[position + 1]) != _SCAN:
        if marker in _FRAME_MARKERS:
            bits, rows, columns, channels = struct.unpack_from(">BHHB", stream, position + 4)
            _check_shape((rows, columns), channels, shape)
        position += 1 if marker == 0xFF else 2 + int.from_bytes(stream[position + 2 : position + 4])
    if not bits:
        raise UnreadableError("damaged", "the JPEG stream has no frame header")
    return bits, channels, position


def _check_shape(found: Shape, channels: int, stated: Shape) -> None:
    if found != stated or channels not in (1, 3):
        raise UnreadableError(
            "damaged",
            f"the compressed picture is {found[1]} x {found[0]} x {channels}, "
            f"but the header says {stated[1]} x {stated[0]}",
        )


def _zeroed() -> UnreadableError:
    return UnreadableError("damaged", "part of the compressed pixel data was overwritten by zeros")


CODECS: dict[str, Callable[[bytes, Shape], Decoded]] = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, _jpeg),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, _jpeg_ls),
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), _jpeg_2000),
    **dict.fromkeys((uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), _high_throughput),
}
