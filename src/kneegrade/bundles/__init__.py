"""Model folders: a JSON manifest and the weights that it vouches for."""

from kneegrade.bundles.folder import Bundle, read_bundle, write_bundle
from kneegrade.bundles.settings import Settings

__all__ = ["Bundle", "Settings", "read_bundle", "write_bundle"]
