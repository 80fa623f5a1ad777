"""Public corpora: WordNet, downloads, sense-tagged sentences and scoring."""

from fastwsd.data.writing import to_rows

__all__ = ["to_rows"]
