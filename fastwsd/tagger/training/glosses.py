"""Sense-tagged text that WordNet's own structure yields, with no annotation."""

from collections import Counter
from collections.abc import Iterator

from fastwsd.corpora.wordnet import Address, Synset
from fastwsd.data import sentences as corpus
from fastwsd.data.sense_keys import split_key
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.matching import LexiconMatcher, Match
from fastwsd.tagger.words import Words, split_sentences

USES_OF_A_LONE_SENSE = 4


class Glosses:
    """The synsets in the lexicon's order, with their senses and their links by number."""

    def __init__(self, synsets: dict[Address, Synset], lexicon: Lexicon) -> None:
        numbers = {address: number for number, address in enumerate(synsets)}
        self.synsets, self.lexicon, self.matcher = (
            list(synsets.values()),
            lexicon,
            LexiconMatcher(lexicon),
        )
        self.links = [[(symbol, numbers[to]) for symbol, to in s.pointers] for s in self.synsets]
        self.entries = lexicon.sense_entries.tolist()
        self.senses: list[list[int]] = [[] for _ in self.synsets]
        for sense, synset in enumerate(lexicon.synsets.tolist()):
            self.senses[synset].append(sense)

    def texts(self) -> Iterator[str]:
        """Each definition after its words, and each example."""
        for synset in self.synsets:
            yield f"{', '.join(synset.lemmas)}: {synset.definition}".replace("_", " ")
            yield from synset.examples

    def examples(self) -> Iterator[corpus.Sentence]:
        """In an example of a synset, a word of that synset has that sense."""
        for number, synset in enumerate(self.synsets):
            for example in synset.examples:
                if tokens := self._tag(example, self.senses[number]):
                    yield corpus.Sentence("", example, tokens)

    def definitions(self) -> Iterator[corpus.Sentence]:
        """In a definition, a word of a linked synset most likely has that synset's sense."""
        ambiguous = {self.lexicon.keys[sense] for sense in self.lexicon.ambiguous_senses}
        for number, synset in enumerate(self.synsets):
            linked = [to for _, to in self.links[number]] + self.ancestors(number)
            tokens = self._tag(synset.definition, [s for to in linked for s in self.senses[to]])
            if any(token.senses[0] in ambiguous for token in tokens):
                yield corpus.Sentence("", synset.definition, tokens)

    def unambiguous(self) -> Iterator[corpus.Sentence]:
        """A few uses, in definitions, of each word or expression that can have only one sense."""
        lexicon, seen = self.lexicon, Counter[int]()
        for synset in self.synsets:
            tokens = []
            for words in split_sentences(synset.definition):
                for match in self.matcher.matches(words):
                    [entry, *others] = {reading // 2 for reading in match.readings}
                    if others or match.is_split or lexicon.sense_counts[entry] > 1:
                        continue
                    seen[entry] += 1
                    if seen[entry] <= USES_OF_A_LONE_SENSE:
                        sense = lexicon.first_senses[entry]
                        tokens.append(self._token(synset.definition, words, match, sense))
            if tokens:
                yield corpus.Sentence("", synset.definition, tokens)

    def ancestors(self, number: int, levels: int = 3) -> list[int]:
        """The nearest hypernyms, nearest first."""
        above = [to for symbol, to in self.links[number] if symbol[0] == "@"]
        return above + (self.ancestors(above[0], levels - 1) if above and levels > 1 else [])

    def _tag(self, text: str, senses: list[int]) -> list[corpus.Token]:
        """Tag the longest matches that can have exactly one of `senses`."""
        by_entry: dict[int, set[int]] = {}
        for sense in senses:
            by_entry.setdefault(self.entries[sense], set()).add(sense)
        tokens: list[corpus.Token] = []
        for words in split_sentences(text):
            free = 0
            for match in sorted(self.matcher.matches(words), key=lambda m: (m.first, -m.last)):
                found = {s for reading in match.readings for s in by_entry.get(reading // 2, ())}
                if match.first >= free and len(found) == 1 and not match.is_split:
                    tokens.append(self._token(text, words, match, found.pop()))
                    free = match.last + 1
        return tokens

    def _token(self, text: str, words: Words, match: Match, sense: int) -> corpus.Token:
        key, start = self.lexicon.keys[sense], words.starts[match.first]
        written = text[start : words.ends[match.last]]
        return corpus.Token(written, *split_key(key), (key,), start=start)
