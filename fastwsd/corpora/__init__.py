"""Instances, their file formats, and scoring. Knows no vectors."""

from fastwsd.corpora.editing import TableFile
from fastwsd.corpora.instance import Instance, Prediction
from fastwsd.corpora.inventory import Inventory
from fastwsd.corpora.reading import read
from fastwsd.corpora.scoring import Score, score
from fastwsd.corpora.writing import to_rows, write

__all__ = [
    "Instance",
    "Inventory",
    "Prediction",
    "Score",
    "TableFile",
    "read",
    "score",
    "to_rows",
    "write",
]
