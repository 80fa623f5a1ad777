"""What a caller gives the tagger, and what it gives back."""

from typing import Any, NamedTuple, Self

DIGITS = 4  # Of a score.


class Span(NamedTuple):
    """``text[start:end]``, and what the caller knows of it.

    `pos` may be WordNet's (n, v, a, s, r), a universal tag (NOUN) or a Penn Treebank tag (NNS).
    """

    start: int
    end: int
    lemma: str = ""
    pos: str = ""


class Alternative(NamedTuple):
    sense: str
    synset: str
    score: float


class TaggedWord(NamedTuple):
    """A word or expression with its WordNet 3.0 sense.

    Attributes
    ----------
    text, start, end
        The word is ``original[start:end]``.
    lemma, pos
        As in WordNet: ``take_place``, and one of n, v, a and r.
    sense, synset
        The sense key ``bank%1:17:01::``, and NLTK's name for its synset, ``bank.n.01``.
        A sense that is not WordNet's has no synset: a glossary's, or a bundled one such as
        ``new:tablet.n.flat_computer``.
    score
        The probability that the span, lemma, part of speech and sense are all right. It is
        low where WordNet may have no sense for the use.
    alternatives
        The lemma's other senses, likeliest first.
    synonyms, hypernym
        The synset's other words, and the first word of the synset above it, if any.
    sentence
        The start and end of the word's sentence.
    """

    text: str
    start: int
    end: int
    lemma: str
    pos: str
    sense: str
    synset: str
    score: float
    alternatives: tuple[Alternative, ...]
    synonyms: tuple[str, ...]
    hypernym: str
    sentence: tuple[int, int]

    def moved(self, offset: int) -> Self:
        """The same word in a text that has `offset` more characters before it."""
        sentence = (self.sentence[0] + offset, self.sentence[1] + offset)
        return self._replace(start=self.start + offset, end=self.end + offset, sentence=sentence)

    def to_nltk(self) -> Any:
        """NLTK's ``Synset``. Needs nltk and its copy of WordNet. None for a sense not in it."""
        if not self.synset:
            return None
        from nltk.corpus import wordnet

        return wordnet.lemma_from_key(self.sense).synset()
