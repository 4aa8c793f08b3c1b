"""The DICOM node. It needs the `pacs` extra."""
