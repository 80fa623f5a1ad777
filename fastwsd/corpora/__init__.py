"""Instances, their file formats, and scoring. Knows no vectors."""

from fastwsd.corpora.editing import TableFile
from fastwsd.corpora.instance import Instance, Prediction
from fastwsd.corpora.inventory import Inventory
from fastwsd.corpora.reading import read
from fastwsd.corpora.writing import check_output, to_rows, write

__all__ = [
    "Instance",
    "Inventory",
    "Prediction",
    "TableFile",
    "check_output",
    "read",
    "to_rows",
    "write",
]
