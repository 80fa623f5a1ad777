"""WordNet senses for raw text.

text → words → matches in the lexicon → one encoder pass → a reading for each match → senses
"""

from fastwsd.tagger.results import Alternative, Span, TaggedWord
from fastwsd.tagger.tagger import Tagger

__all__ = ["Alternative", "Span", "TaggedWord", "Tagger"]
