"""Public corpora: WordNet, downloads, sense-tagged sentences and scoring."""

from fastwsd.corpora import all_words, wordnet
from fastwsd.data.output_rows import to_rows

__all__ = ["all_words", "to_rows", "wordnet"]
