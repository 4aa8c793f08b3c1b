"""The one reader: tell the format by content, and turn every failure into a named cause."""

import os
import stat
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

from kneegrade.errors import FilmError, UnreadableError, UsageError
from kneegrade.files import printable
from kneegrade.images.grey import to_grey
from kneegrade.images.limits import check_bytes
from kneegrade.images.raster import SIGNATURES, decode_raster
from kneegrade.types import Radiograph

if TYPE_CHECKING:
    from pydicom import Dataset

Source: TypeAlias = Union[str, os.PathLike[str], bytes, "Dataset", NDArray[Any]]

_HEAD_BYTES = 132
# Without a preamble, a DICOM file opens with group 2 or 8, in either byte order.
_BARE_DICOM = (b"\x02\x00", b"\x08\x00", b"\x00\x08")


def read_radiograph(source: Source) -> Radiograph:
    """Read a path, a file's bytes, a pydicom Dataset or an array.

    Raises:
        UnreadableError: The input is missing, damaged, blank or too large.
        NotARadiographError: It is sound but holds something else, such as a report.
    """
    if not isinstance(source, str | os.PathLike):
        return _decode(source)
    try:
        return _decode(_load(source))
    except FilmError as error:
        error.file = printable(os.fspath(source))
        raise


def _load(path: str | os.PathLike[str]) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("unreadable", "not a regular file, or a folder that is closed")
        check_bytes(status.st_size)
        with open(path, "rb") as file:
            _is_dicom(file.read(_HEAD_BYTES))  # Raises before a large stranger is read whole.
            file.seek(0)
            return file.read()
    except FileNotFoundError:
        raise UnreadableError("missing", "no such file") from None
    except OSError as error:
        raise UnreadableError("unreadable", str(error.strerror)) from error


def _is_dicom(head: bytes) -> bool:
    # A preamble may itself be a TIFF header, so DICOM's mark decides first.
    if head[128:132] == b"DICM" or head.startswith(_BARE_DICOM):
        return True
    if head.startswith(SIGNATURES):
        return False
    raise UnreadableError("unknown_format", "not a DICOM, PNG, JPEG, TIFF or BMP file")


def _decode(source: "bytes | Dataset | NDArray[Any]") -> Radiograph:
    if isinstance(source, np.ndarray):
        return Radiograph(to_grey(source))
    try:
        if isinstance(source, bytes):
            check_bytes(len(source))
            if not _is_dicom(source):
                return Radiograph(to_grey(decode_raster(source)))
        from kneegrade.images.dicom import read_dicom  # pydicom takes 0.1 s to load.

        return read_dicom(source)
    except (FilmError, UsageError):
        raise
    except Exception as error:  # Decoders raise a different type for each kind of damage.
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise UnreadableError("damaged", f"cannot be decoded: {cause}") from error
