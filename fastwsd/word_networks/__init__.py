"""Bhadane et al.'s system: a network for each highly ambiguous word, else the first sense."""

from fastwsd.word_networks.model import WordNetworks, highly_ambiguous_words

__all__ = ["WordNetworks", "highly_ambiguous_words"]
