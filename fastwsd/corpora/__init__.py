"""Instances, their file formats, and scoring. Knows no vectors."""

from fastwsd.corpora.editing import TableFile
from fastwsd.corpora.instance import Instance, Prediction
from fastwsd.corpora.inventory import Inventory
from fastwsd.corpora.reading import read
from fastwsd.corpora.scoring import Score, score
from fastwsd.corpora.writing import Destination, check_output, to_rows, write

__all__ = [
    "Destination",
    "Instance",
    "Inventory",
    "Prediction",
    "Score",
    "TableFile",
    "check_output",
    "read",
    "score",
    "to_rows",
    "write",
]
