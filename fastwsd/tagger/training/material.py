"""What a tagger is trained on: sense-tagged corpora, and WordNet's own text."""

import logging
from collections import deque
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

from fastwsd._utils.files import StrPath
from fastwsd.corpora.all_words import read_sentences
from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.installed import locate_corpus
from fastwsd.data.sentences import Sentence, join_sentences
from fastwsd.errors import InputError
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.training.glosses import Glosses

logger = logging.getLogger(__name__)

HOLD_BACK_EVERY = 25  # Texts, for calibration.
MOST_HELD_BACK = 100_000  # Tokens of each corpus.


class Material:
    """The corpora are read afresh for each use, since they may be too large to keep."""

    def __init__(self, corpora: Sequence[StrPath], wordnet: StrPath | None = None) -> None:
        self.sources, self.wordnet = [locate_corpus(name) for name in corpora], WordNet(wordnet)
        logger.info("Reading WordNet and the corpora.")
        self.lexicon = Lexicon.from_wordnet(self.wordnet)
        self.glosses = Glosses(self.wordnet.synsets(), self.lexicon)

    def running(self) -> Iterator[Sentence]:
        """The corpora's texts, but for those held back."""
        known, held_back = set(self.lexicon.keys), list[Sentence]()
        yield from chain(*(read_tagged(source, known, held_back) for source in self.sources))
        self.held_back = held_back

    def tagged(self) -> Iterator[Sentence]:
        return chain(self.running(), self.glosses.examples(), self.glosses.definitions())

    @cached_property
    def held_back(self) -> list[Sentence]:
        deque(self.running(), maxlen=0)
        return self.held_back


def read_tagged(
    source: Path, known: Container[str], held_back: list[Sentence]
) -> Iterator[Sentence]:
    has_senses, kept = False, 0
    for number, text in enumerate(join_sentences(read_sentences(source, keys=True)), 1):
        keys = (key for token in text.tokens for key in token.senses)
        has_senses = has_senses or any(key in known for key in keys)
        if number % HOLD_BACK_EVERY == 0 and kept < MOST_HELD_BACK:
            held_back.append(text)
            kept += len(text.tokens)
        else:
            yield text
    if not has_senses:
        raise InputError(
            f"{source} has no senses that this WordNet knows. The key of x.data.xml must lie "
            "beside it as x.gold.key.txt, and that of x.xml as x.key."
        )
