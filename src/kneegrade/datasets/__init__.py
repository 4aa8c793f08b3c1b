"""Labelled collections: folders by grade, or a table of files and grades."""

from kneegrade.datasets.cases import Case
from kneegrade.datasets.load import load_dataset

__all__ = ["Case", "load_dataset"]
