import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pydicom
import pytest
from films import ENCODERS, LOSSLESS, dicom, dicom_bytes, texture, through_dcmtk, unit
from numpy.testing import assert_allclose
from pydicom import Dataset, uid

from kneegrade.errors import NotARadiographError, UnreadableError
from kneegrade.images import limits, read_radiograph

VALUES = texture()


def assert_shows(source, expected, tolerance=1e-6):
    assert_allclose(read_radiograph(source).pixels, unit(expected), atol=tolerance)


def failure(source, kind=UnreadableError):
    with pytest.raises(kind) as caught:
        read_radiograph(source)
    return caught.value.reason


def table(entries, *, first=0, bits=16, packed=None):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    if packed:
        item.add_new("LUTData", "OW", np.asarray(entries, packed).tobytes())
    else:
        item.add_new("LUTData", "US", [int(entry) for entry in entries])
    return [item]


@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
def test_lossless_syntaxes_decode_exactly(syntax, bits):
    assert_shows(dicom_bytes(texture(bits), syntax, bits=bits), texture(bits))


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(
    "command",
    ["dcmcjpeg +e1", "dcmcjpeg +el +sv 6", "dcmcjpls", "dcmcrle", "dcmconv +tb", "dcmconv +td"],
)
def test_files_from_dcmtk_decode_exactly(command, signed, tmp_path):
    values = VALUES.astype(np.int16) - 2048 if signed else VALUES
    assert_shows(through_dcmtk(command.split(), dicom_bytes(values, bits=12), tmp_path), values)


def test_twelve_bit_lossy_jpeg_from_dcmtk(tmp_path):
    path = through_dcmtk(["dcmcjpeg", "+ee", "+q", "100"], dicom_bytes(VALUES, bits=12), tmp_path)
    assert pydicom.dcmread(path).BitsStored == 12
    assert_shows(path, VALUES, 0.005)


@pytest.mark.parametrize("command", ["dcmcjpeg +eb +q 100", "dcmcjpeg +e1", "dcmcjpls", "dcmcrle"])
def test_compressed_colour_reads_as_grey(command, tmp_path):
    colour = np.dstack([texture(8, seed=seed) for seed in range(3)])
    path = through_dcmtk(command.split(), dicom_bytes(colour), tmp_path)
    assert_shows(path, colour @ (0.299, 0.587, 0.114), 0.03)


def test_a_palette_reads_as_grey():
    film = dicom(texture(8), PhotometricInterpretation="PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        film.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        film.add_new(
            f"{colour}PaletteColorLookupTableData",
            "OW",
            (np.arange(256, dtype="<u2") ** 2).tobytes(),
        )
    assert_shows(film, texture(8).astype(float) ** 2)


def test_an_rgb_secondary_capture_reads_as_grey():
    assert_shows(dicom_bytes(np.dstack([texture(8)] * 3)), texture(8))


@pytest.mark.parametrize(
    ("photometric", "shape", "sign"),
    [
        ("MONOCHROME1", None, -1),
        ("MONOCHROME1", "INVERSE", -1),
        ("MONOCHROME2", "INVERSE", -1),
        ("MONOCHROME2", "IDENTITY", 1),
    ],
)
def test_polarity_is_inverted_once_at_most(photometric, shape, sign):
    source = dicom_bytes(VALUES, PhotometricInterpretation=photometric, PresentationLUTShape=shape)
    assert_shows(source, sign * VALUES.astype(float))


def test_the_first_window_applies_after_the_rescale():
    tags = {"WindowCenter": [3000.5, 10], "WindowWidth": [4001, 20]}
    source = dicom_bytes(VALUES, RescaleSlope=2, RescaleIntercept=-1000, **tags)
    assert_shows(source, (2.0 * VALUES - 1000).clip(1000, 5000))


@pytest.mark.parametrize(("bits", "packed"), [(16, None), (16, "<u2"), (8, "u1"), (8, "<u2")])
def test_a_voi_table_wins_over_a_window(bits, packed):
    entries = np.rint(np.linspace(0, 1, 3000) ** 2 * (2**bits - 1))
    voi = table(entries, first=500, bits=bits, packed=packed)
    source = dicom_bytes(VALUES, VOILUTSequence=voi, WindowCenter=2000, WindowWidth=900)
    assert_shows(source, entries[VALUES.clip(500, 3499) - 500])


def test_a_modality_table_applies():
    entries = np.rint(np.sqrt(np.arange(4096)) * 1000)
    assert_shows(dicom_bytes(VALUES, ModalityLUTSequence=table(entries)), entries[VALUES])


@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": 2000, "WindowWidth": 0},
        {"WindowCenter": 2000},
        {"WindowCenter": None, "WindowWidth": None},
        {"WindowCenter": 40000, "WindowWidth": 100},
        {"WindowCenter": 128, "WindowWidth": 256},
    ],
)
def test_a_window_that_would_hide_the_picture_is_ignored(tags):
    assert_shows(dicom_bytes(VALUES, **tags), VALUES)


@pytest.mark.parametrize(("stream_bits", "stated_bits"), [(16, 12), (12, 16)])
def test_jpeg_2000_keeps_its_own_depth(stream_bits, stated_bits):
    values = texture(stream_bits)
    source = dicom_bytes(values, uid.JPEG2000Lossless, bits=stream_bits, BitsStored=stated_bits)
    assert_shows(source, values)


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
def test_a_cut_file_is_an_error(syntax):
    content = dicom_bytes(VALUES, syntax, bits=12)
    assert failure(content[: len(content) // 2]) in ("truncated", "damaged")


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
def test_a_cut_stream_in_a_whole_file_is_an_error(syntax):
    stream = ENCODERS[syntax](VALUES, 12)[:5000]
    assert failure(dicom_bytes(VALUES, syntax, stream=stream)) == "truncated"


@pytest.mark.parametrize("syntax", [*list(ENCODERS)[:3], uid.RLELossless], ids=lambda s: s.keyword)
def test_a_zeroed_block_is_an_error(syntax):
    content = bytearray(dicom_bytes(VALUES, syntax, bits=12))
    content[9000:13096] = bytes(4096)
    assert failure(bytes(content)) == "damaged"


@pytest.mark.parametrize("flat", [np.s_[:300], np.s_[100:], np.s_[50:350]])
@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
def test_a_flat_background_is_not_taken_for_a_zeroed_block(syntax, flat):
    values = texture(shape=(400, 400))
    values[flat] = 0
    assert_shows(dicom_bytes(values, syntax, bits=12), values)


def test_a_stream_of_zeros_is_never_a_picture():
    assert failure(dicom_bytes(0 * VALUES, uid.JPEGLosslessSV1)) == "constant"


def test_a_stream_of_another_size_is_not_decoded():
    stream = imagecodecs.jpegls_encode(texture(shape=(500, 500)))
    assert failure(dicom_bytes(VALUES, uid.JPEGLSLossless, stream=stream)) == "damaged"


def test_an_oversized_header_is_an_error():
    assert failure(dicom_bytes(VALUES, Rows=12000, Columns=12000)) == "too_large"


def test_deflate_may_not_inflate_past_the_limit(monkeypatch):
    content = dicom_bytes(np.eye(1000, dtype=np.uint16), uid.DeflatedExplicitVRLittleEndian)
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    monkeypatch.delattr(zlib, "decompress")  # What pydicom would inflate it with.
    assert len(content) < 100_000
    assert failure(content) == "too_large"


@pytest.mark.parametrize(("implicit", "little"), [(True, True), (False, True), (False, False)])
def test_a_file_without_preamble_or_meta(implicit, little):
    film, buffer = dicom(VALUES if little else VALUES.byteswap()), BytesIO()
    del film.file_meta
    pydicom.dcmwrite(buffer, film, implicit_vr=implicit, little_endian=little)
    assert_shows(buffer.getvalue(), VALUES)


@pytest.mark.parametrize("name", ["IM0001", "a.DCM", "really-dicom.png"])
def test_the_name_does_not_matter(name, tmp_path):
    (tmp_path / name).write_bytes(dicom_bytes(VALUES))
    assert_shows(tmp_path / name, VALUES)


def test_a_dataset_is_read_and_left_unchanged():
    film = dicom(
        VALUES, PhotometricInterpretation="MONOCHROME1", WindowCenter=2048, WindowWidth=5000
    )
    before = film.to_json()
    assert_shows(film, -VALUES.astype(float))
    assert film.to_json() == before


@pytest.mark.parametrize("kind", [uid.ComprehensiveSRStorage, uid.MediaStorageDirectoryStorage])
def test_objects_without_pixels_are_refused(kind):
    report, buffer = Dataset(), BytesIO()
    report.SOPClassUID, report.SOPInstanceUID = kind, uid.generate_uid()
    pydicom.dcmwrite(buffer, report, implicit_vr=True, enforce_file_format=True)
    assert failure(buffer.getvalue(), NotARadiographError) == "no_pixels"


def test_other_modalities_and_series_are_refused():
    assert failure(dicom(VALUES, Modality="MR"), NotARadiographError) == "not_radiograph"
    assert failure(dicom(VALUES, NumberOfFrames=3), NotARadiographError) == "multi_frame"


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, None),
        ({"PixelSpacing": [0, 0]}, None),
        ({"ImagerPixelSpacing": [0.1, 0.2]}, (0.1, 0.2, "detector")),
        ({"ImagerPixelSpacing": [0.2, 0.2], "PixelSpacing": [0.2, 0.2]}, (0.2, 0.2, "detector")),
        ({"ImagerPixelSpacing": [0.2, 0.2], "PixelSpacing": [0.1, 0.1]}, (0.1, 0.1, "calibrated")),
        ({"PixelSpacing": [0.1, 0.1]}, (0.1, 0.1, "unspecified")),
    ],
)
def test_spacing_names_its_source(tags, expected):
    assert read_radiograph(dicom_bytes(VALUES, **tags)).spacing == expected


@pytest.mark.parametrize(
    ("tags", "side"),
    [
        ({"ImageLaterality": "L", "Laterality": "R"}, "left"),
        ({"ImageLaterality": "", "Laterality": "R"}, "right"),
        ({"ImageLaterality": "B"}, "unknown"),
        ({}, "unknown"),
    ],
)
def test_laterality(tags, side):
    assert read_radiograph(dicom_bytes(VALUES, **tags)).identity.side == side


def test_a_repr_names_no_patient():
    film = read_radiograph(dicom(VALUES, PatientID="P-771", StudyDate="20240131"))
    assert (film.identity.person, film.identity.study_date) == ("P-771", "2024-01-31")
    assert "P-771" not in repr(film)
