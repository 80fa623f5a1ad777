"""Turns sense-tagged text into passages whose matches have right answers."""

import random
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fastwsd.data import sentences as corpus
from fastwsd.tagger.batch import PASSAGE_WORDS, MatchedPassage
from fastwsd.tagger.grouping import group_sentences
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.matching import LexiconMatcher, Match
from fastwsd.tagger.words import Case, Words, split_sentences

UNKNOWN = -1
NO_SENSE = 0  # The head's first column. The readings follow.
NAME_CLASSES = {"person", "group", "location"}  # SemCor's stand-ins for names.
PASSAGE_LIMITS = (1, 1, 30, 60, PASSAGE_WORDS, PASSAGE_WORDS, PASSAGE_WORDS)  # 1: a lone sentence
CASELESS_SHARE, FRAGMENT_SHARE = 0.15, 0.2


class TrainingExample(NamedTuple):
    """For each match of the passage, the head's right column and the right sense, or UNKNOWN."""

    passage: MatchedPassage
    columns: list[int]
    senses: list[int]
    is_partial: bool = False  # Its corpus never says that a word has no sense.


class ExampleMaker:
    def __init__(self, lexicon: Lexicon, seed: int) -> None:
        self.lexicon, self.matcher = lexicon, LexiconMatcher(lexicon)
        self.sense_numbers = {key: number for number, key in enumerate(lexicon.keys)}
        self.entries = lexicon.sense_entries.tolist()
        self.random = random.Random(seed)

    def examples(self, texts: Iterable[corpus.Sentence]) -> Iterator[TrainingExample]:
        limits = iter(lambda: self.random.choice(PASSAGE_LIMITS), None)
        for text in texts:
            starts = [token.start for token in text.tokens]
            is_partial = all(token.pos != corpus.NO_SENSE for token in text.tokens)
            for words in map(self._vary, group_sentences(split_sentences(text.text), limits)):
                low, high = (bisect_left(starts, at) for at in (words.starts[0], words.ends[-1]))
                example = self._example(words, text.tokens[low:high])
                if any(sense != UNKNOWN for sense in example.senses):
                    yield example._replace(is_partial=is_partial)

    def untagged(self, texts: Iterable[str]) -> Iterator[TrainingExample]:
        """With every match, and no answer."""
        limits = iter(lambda: self.random.choice(PASSAGE_LIMITS), None)
        for text in texts:
            for words in map(self._vary, group_sentences(split_sentences(text), limits)):
                if matches := list(self.matcher.matches(words)):
                    passage = MatchedPassage(words.forms, words.cases, matches)
                    unknown = [UNKNOWN] * len(matches)
                    yield TrainingExample(passage, unknown, unknown)

    def _vary(self, words: Words) -> Words:
        """Some passages lose their last stop or their capitals, as users' texts do."""
        has_stop = len(words.forms) > 1 and words.forms[-1] == "."
        if has_stop and self.random.random() < FRAGMENT_SHARE:
            for part in (words.starts, words.ends, words.forms, words.cases):
                part.pop()
        if self.random.random() < CASELESS_SHARE:
            forms = [form.lower() for form in words.forms]
            return words._replace(forms=forms, cases=[Case.UNKNOWN] * len(forms))
        return words

    def _example(self, words: Words, tokens: list[corpus.Token]) -> TrainingExample:
        found = list(self.matcher.matches(words))
        matches = {match[:2]: match for match in sorted(found, key=lambda m: not m.is_split)}
        particles = {match.first: match.last for match in matches.values() if match.is_split}
        answers: dict[tuple[int, int], tuple[int, int]] = {}
        judged = [False] * len(words.forms)  # Whether the corpus says how the word is grouped.
        groups = list(range(len(words.forms)))
        for token in tokens:
            first, last = words.covering(token.start, token.end)
            if first > last:
                continue
            inside = range(first, last + 1)
            readings = matches[first, last].readings if (first, last) in matches else []
            column, sense = self._answer(token, readings)
            for word in inside:
                judged[word], groups[word] = bool(token.pos), first
            if column == UNKNOWN and sense != UNKNOWN and first == last and first in particles:
                split, _ = self._answer(token, matches[first, particles[first]].readings)
                if split != UNKNOWN:
                    column, last = split, particles[first]
            if column == NO_SENSE:
                answers |= {(word, word): (NO_SENSE, UNKNOWN) for word in inside}
                # WordNet has gained names since SemCor, but a lone surname may be anyone's.
                is_listed = token.senses and any(map(self.lexicon.capitalises, readings))
                if is_listed and (first < last or token.lemma != "person"):
                    column = UNKNOWN
            elif sense != UNKNOWN and not readings:
                matches[first, last] = Match(first, last, [2 * self.entries[sense]])
            answers[first, last] = column, sense
        for first, last in matches:
            if groups[first] != groups[last] and judged[first] and judged[last]:
                answers.setdefault((first, last), (NO_SENSE, UNKNOWN))
        known = [span for span in matches if max(answers.get(span, [UNKNOWN])) != UNKNOWN]
        passage = MatchedPassage(words.forms, words.cases, [matches[span] for span in known])
        return TrainingExample(
            passage, [answers[s][0] for s in known], [answers[s][1] for s in known]
        )

    def _answer(self, token: corpus.Token, readings: list[int]) -> tuple[int, int]:
        is_name = token.lemma in NAME_CLASSES and token.text[0].isupper()
        is_name = is_name and token.lemma not in token.text.lower().split()[0]
        if is_name or token.pos == corpus.NO_SENSE:
            return NO_SENSE, UNKNOWN
        numbers = (self.sense_numbers[key] for key in token.senses if key in self.sense_numbers)
        sense = next(numbers, UNKNOWN)
        if sense != UNKNOWN:
            fits = [reading // 2 == self.entries[sense] for reading in readings]
        else:
            lemma, lexicon = token.lemma.lower(), self.lexicon
            fits = [lexicon.pos(r) == token.pos and lexicon.lemma(r) == lemma for r in readings]
        return 1 + fits.index(True) if any(fits) else UNKNOWN, sense
