"""Pictures and DICOM files for tests."""

import os
import shutil
import subprocess
from io import BytesIO
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

ROOT = Path(__file__).parent.parent
CROP = ROOT / "examples/synthetic/synthetic-crop.png"
BILATERAL = ROOT / "examples/synthetic/synthetic-bilateral.dcm"

ENCODERS = {
    uid.JPEGLosslessSV1: lambda a, bits: imagecodecs.jpeg8_encode(
        a, lossless=True, bitspersample=bits
    ),
    uid.JPEGLSLossless: lambda a, bits: imagecodecs.jpegls_encode(a),
    uid.JPEG2000Lossless: lambda a, bits: imagecodecs.jpeg2k_encode(
        a, codecformat="j2k", reversible=True, bitspersample=bits
    ),
    uid.HTJ2KLossless: lambda a, bits: imagecodecs.htj2k_encode(a, reversible=True),
}
LOSSLESS = [
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    *ENCODERS,
]


def real_data(name):
    folder = os.environ.get("KNEEGRADE_DATA")
    if not folder or not Path(folder, name).exists():
        pytest.skip(f"needs real radiographs: set KNEEGRADE_DATA to a folder that holds {name}")
    return Path(folder, name)


def crop():
    return np.array(Image.open(CROP))


def bilateral():
    return pydicom.dcmread(BILATERAL).pixel_array


def texture(bits=12, shape=(120, 160), seed=0):
    """Fills its whole range, and looks different under any flip, turn or inversion."""
    rng = np.random.default_rng(seed)
    values = np.add.outer(np.linspace(0, 1, shape[0]), np.linspace(0, 2, shape[1]))
    values += rng.random(shape)
    values = (values - values.min()) / np.ptp(values) * (2**bits - 1)
    return np.rint(values).astype(np.uint8 if bits <= 8 else np.uint16)


def unit(values):
    values = np.asarray(values, dtype=float)
    return (values - values.min()) / np.ptp(values)


def saved(picture, kind, **options):
    buffer = BytesIO()
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def dicom(values, syntax=uid.ExplicitVRLittleEndian, *, bits=None, stream=None, **tags):
    bits = bits or 8 * values.itemsize
    film = Dataset()
    film.SOPClassUID, film.Modality = uid.DigitalXRayImageStorageForPresentation, "DX"
    film.SOPInstanceUID, film.StudyInstanceUID = uid.generate_uid(), uid.generate_uid()
    film.set_pixel_data(values, "RGB" if values.ndim == 3 else "MONOCHROME2", bits)
    if syntax == uid.RLELossless:
        film.compress(syntax, encoding_plugin="pydicom")
    elif syntax == uid.ExplicitVRBigEndian:
        film.PixelData = values.byteswap().tobytes()
    elif syntax.is_encapsulated:
        film.PixelData = encapsulate([bytes(stream or ENCODERS[syntax](values, bits))])
        film["PixelData"].VR = "OB"
    film.file_meta.TransferSyntaxUID = syntax
    film.update(tags)
    return film


def dicom_bytes(*arguments, **options):
    buffer = BytesIO()
    pydicom.dcmwrite(buffer, dicom(*arguments, **options), enforce_file_format=True)
    return buffer.getvalue()


def through_dcmtk(command, content, folder):
    if not shutil.which(command[0]):
        pytest.skip(f"needs DCMTK's {command[0]}")
    (folder / "in.dcm").write_bytes(content)
    subprocess.run([*command, folder / "in.dcm", folder / "out.dcm"], check=True)
    return folder / "out.dcm"


def phantom(kl, rng):
    """A textured bone whose dark gap is narrow at a high grade."""
    picture = 0.6 + 0.1 * cv2.resize(rng.normal(size=(24, 24)), (128, 128))
    half_gap = 19 - 4 * kl
    picture[64 - half_gap : 64 + half_gap] -= 0.45
    picture[:, :13] = picture[:, -13:] = 0.1
    return (255 * picture.clip(0, 1)).astype(np.uint8)


def hospital_film(**tags):
    """The synthetic pair of knees, with a header such as a hospital's."""
    usual = {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientName": "Secrét^Patient",
        "PatientID": "SECRET7",
        "StudyDate": "20200131",
        "SeriesInstanceUID": uid.generate_uid(),
        "ImagerPixelSpacing": [0.3, 0.3],
    }
    return dicom_bytes(bilateral(), **usual | tags)
