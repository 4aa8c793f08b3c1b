"""Read a radiograph from DICOM, PNG, JPEG, TIFF, BMP or memory."""

from kneegrade.images.read import Source, read_radiograph

__all__ = ["Source", "read_radiograph"]
