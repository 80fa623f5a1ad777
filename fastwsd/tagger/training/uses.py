"""Uses of words that a sense in WordNet covers, and uses that none does, as vectors."""

import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from fastwsd._utils.progress import progress
from fastwsd.data.instance import Instance, split_item
from fastwsd.data.sense_keys import WORDNET
from fastwsd.tagger.batch import PASSAGE_WORDS, MatchedPassage, SpanBatch, stack_spans
from fastwsd.tagger.grouping import group_sentences
from fastwsd.tagger.head import standardised
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.matching import LexiconMatcher, Match
from fastwsd.tagger.new_senses import GLOSSARY
from fastwsd.tagger.quantized import Integers
from fastwsd.tagger.scoring import Scorer
from fastwsd.tagger.training.examples import UNKNOWN, ExampleMaker, TrainingExample
from fastwsd.tagger.training.material import Material
from fastwsd.tagger.words import split_sentences

PASSAGES_AT_ONCE = 2048
SUBSTITUTED_SHARE = 0.15
LEAST_TAGGED, MOST_PASSAGES, DEFINITIONS_APART = 0.25, 20_000, 6
EXPRESSIONS = GLOSSARY.with_name("expressions.csv")
HOLD_BACK_EVERY = 4  # Of the written words.
TARGET, LACKING, AROUND = range(3)  # What a match is to its written sentence.
ENDING = re.compile("s$|ed$|ing$|$")


class Uses(NamedTuple):
    vectors: NDArray[np.float16]  # Standardised.
    entries: Integers  # What the word stands for, or UNKNOWN.
    senses: Integers  # What it means, or UNKNOWN. An unlisted use means another entry's sense.
    is_listed: NDArray[np.bool_]

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> Self:
        return type(self)(*(part[rows] for part in self))


class CorpusUses(NamedTuple):
    tagged: Uses
    substituted: Uses
    held_back: Uses


class Written(NamedTuple):
    """The model-written sentences' own words, and the plain words around those."""

    targets: Uses
    around: Uses
    is_held_back: NDArray[np.bool_]  # Of the targets, by their lemmas.
    is_beside_held_back: NDArray[np.bool_]

    @classmethod
    def of(cls, scorer: Scorer, instances: Sequence[Instance]) -> Self:
        targets, around, owners = written_uses(scorer, instances)
        lemmas = (split_item(one.word)[0].encode() for one in instances)
        is_held_back = np.array([crc32(lemma) % HOLD_BACK_EVERY == 0 for lemma in lemmas])
        return cls(targets, around, is_held_back, is_held_back[owners])


def corpus_uses(scorer: Scorer, material: Material, seed: int) -> CorpusUses:
    """Half of the densely tagged passages as they are, and half with words substituted."""
    maker, glosses = ExampleMaker(scorer.lexicon, seed), material.glosses
    dense = (
        one
        for one in maker.examples(material.running())
        if len(one.senses) - one.senses.count(UNKNOWN) > LEAST_TAGGED * len(one.passage.forms)
    )
    running = list(islice(dense, MOST_PASSAGES))
    examples, lone = (list(maker.examples(t)) for t in (glosses.examples(), glosses.unambiguous()))
    return CorpusUses(
        tagged_uses(scorer, running[::2] + examples + lone[::DEFINITIONS_APART]),
        substituted_uses(scorer, running[1::2], seed),
        tagged_uses(scorer, list(maker.examples(material.held_back))),
    )


def tagged_uses(scorer: Scorer, examples: Sequence[TrainingExample]) -> Uses:
    """Those with a known sense."""
    passages, senses = [], []
    for example in examples:
        if tagged := [n for n, sense in enumerate(example.senses) if sense != UNKNOWN]:
            matches = [example.passage.matches[n] for n in tagged]
            passages.append(example.passage._replace(matches=matches))
            senses += [example.senses[n] for n in tagged]
    vectors = [np.zeros((0, scorer.runtime.network.width), np.float16)]
    vectors += [_span_vectors(scorer, spans, found) for spans, found in _encoded(scorer, passages)]
    entries = scorer.lexicon.sense_entries[senses]
    return Uses(np.concatenate(vectors), entries, np.array(senses, int), np.ones(len(senses), bool))


def substituted_uses(scorer: Scorer, examples: Sequence[TrainingExample], seed: int) -> Uses:
    """Other words in the place of tagged ones. They are drawn from the tagged words, so that a
    word's identity says nothing of whether its use is listed."""
    draw, lexicon, pools = random.Random(seed), scorer.lexicon, defaultdict(list)
    for example in examples:
        for _, kind, form, entry in _single_words(example, lexicon):
            pools[kind].append((form, entry))
    changed, entries = [], []
    for example in examples:
        forms, senses = [*example.passage.forms], [UNKNOWN] * len(example.senses)
        for number, kind, _, entry in _single_words(example, lexicon):
            form, other = draw.choice(pools[kind])
            if other != entry and draw.random() < SUBSTITUTED_SHARE:
                forms[example.passage.matches[number].first] = form
                senses[number] = example.senses[number]
                entries.append(other)
        changed.append(
            example._replace(passage=example.passage._replace(forms=forms), senses=senses)
        )
    uses = tagged_uses(scorer, changed)
    return uses._replace(entries=np.array(entries, int), is_listed=~uses.is_listed)


def _single_words(
    example: TrainingExample, lexicon: Lexicon
) -> Iterator[tuple[int, Any, str, int]]:
    """Each one's place among the matches, its part of speech with its ending, form and entry."""
    for number, (match, sense) in enumerate(
        zip(example.passage.matches, example.senses, strict=True)
    ):
        form = example.passage.forms[match.first]
        if sense != UNKNOWN and match.first == match.last and form.islower():
            entry = int(lexicon.sense_entries[sense])
            yield number, (lexicon.entry_pos[entry], ENDING.findall(form)[0]), form, entry


def written_uses(scorer: Scorer, instances: Sequence[Instance]) -> tuple[Uses, Uses, Integers]:
    """A row for each instance, which is listed if its label is `WORDNET`; and rows for the plain
    words around them, which are presumed to be, with the number of each one's instance.
    Entries are the tagger's choice."""
    matcher, passages, roles = LexiconMatcher(scorer.lexicon), [], []
    doubtful = {one.target.lower() for one in instances}
    for one in instances:
        words = next(group_sentences(split_sentences(one.text), repeat(PASSAGE_WORDS)))
        first, last = words.covering(one.start, one.end)
        matches = list(matcher.matches(words))
        target = [match for match in matches if match[:2] == (first, last) and not match.is_split]
        around = [
            match
            for match in matches
            if match.first == match.last and not first <= match.first <= last
            if words.forms[match.first].lower() not in doubtful
        ]
        # Any reading will do to get a vector for a word that WordNet lacks.
        stand_in = Match(first, last, [0])
        passages.append(
            MatchedPassage(words.forms, words.cases, [*(target[:1] or [stand_in]), *around])
        )
        roles += [TARGET if target else LACKING, *[AROUND] * len(around)]
    parts = []
    for spans, vectors in _encoded(scorer, passages):
        scores = scorer.score(vectors, spans)
        entries = spans.likeliest_entries(scores.readings)
        parts.append((_span_vectors(scorer, spans, vectors), entries, scores.worth))
    vectors, entries, worth = map(np.concatenate, zip(*parts, strict=True))
    role = np.array(roles)
    entries[role == LACKING] = UNKNOWN
    uses = Uses(vectors, entries, np.full(len(role), UNKNOWN), np.ones(len(role), bool))
    uses.is_listed[role != AROUND] = [one.senses == (WORDNET,) for one in instances]
    is_around = (role == AROUND) & (worth > 0.5)
    return uses.take(role != AROUND), uses.take(is_around), (role != AROUND).cumsum()[is_around] - 1


def _encoded(scorer: Scorer, passages: list[MatchedPassage]) -> Iterator[tuple[SpanBatch, Any]]:
    with progress("Encoding uses", len(passages)) as advance:
        for low in range(0, len(passages), PASSAGES_AT_ONCE):
            group = passages[low : low + PASSAGES_AT_ONCE]
            yield stack_spans(group), scorer.encode(group)
            advance(len(group))


def _span_vectors(scorer: Scorer, spans: SpanBatch, vectors: Any) -> NDArray[np.float16]:
    return standardised(scorer.head, vectors[spans.words].mean(1)).astype(np.float16)
