"""Public corpora: WordNet, downloads, sense-tagged sentences and scoring."""

from fastwsd.data.output_rows import to_rows

__all__ = ["to_rows"]
