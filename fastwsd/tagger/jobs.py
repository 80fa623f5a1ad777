"""A caller's text on its way to the decoder, and the answers on their way back."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from fastwsd.data.instance import Instance, split_item
from fastwsd.data.sense_keys import split_key
from fastwsd.errors import InputError
from fastwsd.tagger.batch import MatchedPassage
from fastwsd.tagger.guidance import check_spans, follow_hints, readings_of, spans_among
from fastwsd.tagger.lexicon import Lexicon
from fastwsd.tagger.matching import LexiconMatcher, Match
from fastwsd.tagger.new_senses import NewSenses, Rival
from fastwsd.tagger.results import DIGITS, Alternative, Span, TaggedWord
from fastwsd.tagger.words import Words

if TYPE_CHECKING:
    from fastwsd.tagger.decoder import DecodedMatch

Spans = Iterable[Span | tuple[Any, ...]]
LEAST_LISTED = 0.1  # If WordNet is less likely than this to have its sense, a word gets none.
AS_ALTERNATIVE = partial(tuple.__new__, Alternative)  # Twice as quick as its constructor.
PLACE = attrgetter("start", "end")


@dataclass
class TextJob:
    """A text in progress. The words tagged so far go by their span if spans were given."""

    text: str
    spans: list[Span] | None
    hints: list[Span]
    found: dict[Span | int, TaggedWord] = field(default_factory=dict)
    own: list[Span] = field(default_factory=list)  # the uses of a glossary's words, in order
    own_found: list[TaggedWord] = field(default_factory=list)

    @cached_property
    def sorted_spans(self) -> list[Span]:
        return sorted(set(self.spans or ()))

    def answers(self) -> list[TaggedWord | None]:
        if self.spans is None:
            words = sorted(self.found.values(), key=PLACE)
            return [*with_own(words, self.own_found)] if self.own_found else [*words]
        own: dict[tuple[int, int], list[TaggedWord]] = {}
        for word in self.own_found:
            own.setdefault((word.start, word.end), []).append(word)
        return [
            preferred(own.get(span[:2], []), self.found.get(span)) or self.found.get(span)
            for span in self.spans
        ]


def preferred(own: list[TaggedWord], wordnets: TaggedWord | None) -> TaggedWord | None:
    """The first of a glossary's answers that names no other part of speech than WordNet's."""
    pos = wordnets.pos if wordnets else ""
    fitting = (word for word in own if not pos or word.pos in ("", pos))
    return next((word._replace(pos=word.pos or pos) for word in fitting), None)


def with_own(words: list[TaggedWord], own: list[TaggedWord]) -> list[TaggedWord]:
    """A glossary's answers replace the words that they overlap."""
    starts, ends = [word.start for word in words], [word.end for word in words]
    kept, added = dict(enumerate(words)), []
    for (start, end), run in groupby(sorted(own, key=PLACE), PLACE):
        overlapped = range(bisect_right(ends, start), bisect_left(starts, end))
        if word := preferred(list(run), words[overlapped[-1]] if overlapped else None):
            added.append(word)
            for number in overlapped:
                kept.pop(number, None)
    return sorted([*kept.values(), *added], key=PLACE)


class JobPart(NamedTuple):
    job: TextJob
    words: Words
    passage: MatchedPassage
    spans: list[Span]  # One for each match, if they were given.
    own: list[Span]  # One for each of the first of the passage's `wanted`.
    new: list[int]  # The words that may have a new sense.


def document_of(instance: Instance) -> str:
    """All-words ids are document.sentence.token."""
    return instance.id.rsplit(".", 2)[0] if instance.all_words else instance.text


def join_instances(instances: list[Instance]) -> tuple[str, list[Span]]:
    texts, spans, offset = [], [], 0
    for text, run in groupby(instances, lambda instance: instance.text):
        for one in run:
            lemma, pos = split_item(one.word)
            spans.append(Span(offset + one.start, offset + one.end, lemma, one.pos or pos))
        texts.append(text)
        offset += len(text) + 2
    return "\n\n".join(texts), spans


def checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"Expected a text, but got {text!r:.60}. Give strings only.")
    return text


def make_jobs(
    texts: Iterable[str], spans: Iterable[Spans] | None, hints: Iterable[Spans] | None
) -> Iterator[TextJob]:
    sources = [None if given is None else iter(given) for given in (spans, hints)]
    for text in texts:
        checked_text(text)
        try:
            own, hinted = [None if s is None else check_spans(next(s), text) for s in sources]
        except StopIteration:
            raise InputError("There are more texts than lists of spans. Give one each.") from None
        yield TextJob(text, own, sorted(hinted or []))


def match_section(
    job: TextJob,
    section: list[Words],
    number: int,
    matcher: LexiconMatcher,
    new_senses: NewSenses | None,
) -> Iterator[JobPart]:
    for words in section:
        given, matches = [], []
        if job.spans is None:
            matches = list(matcher.matches(words))
            if job.hints:
                matches = list(follow_hints(matches, words, job.hints, matcher))
        for span, first, last in spans_among(words, job.sorted_spans):
            if readings := readings_of(span, job.text, matcher):
                given.append(span)
                matches.append(Match(first, last, readings))
        own = list(spans_among(words, job.own))
        new = new_senses.words_in(words) if new_senses else []
        if matches or own or (new and job.spans is None):
            wanted = [*(place[1:] for place in own), *zip(new, new, strict=True)]
            passage = MatchedPassage(words.forms, words.cases, matches, bool(given), number, wanted)
            yield JobPart(job, words, passage, given, [span for span, *_ in own], new)


def record(
    part: JobPart,
    decoded: Iterable["DecodedMatch"],
    rivals: dict[int, Rival],
    lexicon: Lexicon,
    *,
    with_new: bool,
) -> None:
    """Add a passage's words to its job. `rivals` holds what new senses make of some of them."""
    job, words, passage, spans, *_ = part
    for _, place, senses, scores, listed in decoded:
        match, left = passage.matches[place], 1.0
        last = match.first if match.is_split else match.last
        if match.first < match.last:  # An expression goes before a new sense of one of its words.
            for inside in range(match.first, last + 1) if not spans else ():
                rivals.pop(inside, None)
        elif match.first in rivals:
            rivals[match.first] = rivals[match.first].given(listed)
            left = rivals[match.first].left
        if spans or listed * left >= LEAST_LISTED:
            start, end = (
                spans[place][:2] if spans else (words.starts[match.first], words.ends[last])
            )
            scores = scores if left == 1 else [round(left * score, DIGITS) for score in scores]
            answer, sentence = _described(senses, scores, lexicon), words.sentence_span(match.first)
            word = TaggedWord._make((job.text[start:end], start, end, *answer, sentence))
            job.found[spans[place] if spans else start] = word
    if with_new and job.spans is None:
        _record_new(job, words, rivals)


def _described(senses: list[int], scores: list[float], lexicon: Lexicon) -> tuple[Any, ...]:
    """The fields of a `TaggedWord` from `lemma` to `hypernym`."""
    keys, names = [*map(lexicon.keys.__getitem__, senses)], map(lexicon.synset_name, senses)
    best, *others = map(AS_ALTERNATIVE, zip(keys, names, scores, strict=True))
    return *split_key(keys[0]), *best, tuple(others), *lexicon.relatives(senses[0])


def _record_new(job: TextJob, words: Words, rivals: dict[int, Rival]) -> None:
    for word, (sense, score, left) in rivals.items():
        if score > left:
            start, end = words.starts[word], words.ends[word]
            answer = sense.lemma, sense.pos, sense.key, "", round(score, DIGITS), (), (), ""
            sentence = words.sentence_span(word)
            job.found[start] = TaggedWord(job.text[start:end], start, end, *answer, sentence)
