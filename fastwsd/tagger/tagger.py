"""The tagger as callers see it."""

import json
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, groupby, islice, repeat
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from fastwsd.corpora.instance import Instance, split_item
from fastwsd.corpora.wordnet import split_key
from fastwsd.errors import InputError
from fastwsd.files import StrPath
from fastwsd.tagger.batch import PASSAGE_WORDS, Passage
from fastwsd.tagger.guidance import check_spans, follow_hints, readings_of, spans_among
from fastwsd.tagger.loading import Origin, open_judge, reopen_judge
from fastwsd.tagger.matching import Match, Matcher
from fastwsd.tagger.results import Alternative, Span, TaggedWord
from fastwsd.tagger.words import Words, group_sentences, split_sentences

if TYPE_CHECKING:
    from fastwsd.tagger.judge import Judge

WORDS_AT_ONCE = 16_000  # Enough to fill the encoder's batches with passages of like length.
TEXTS_AT_ONCE = 4_000
SECTION_PASSAGES = 24

Spans = Iterable[Span | tuple[Any, ...]]


@dataclass
class _Job:
    """A text in progress. The words tagged so far go by their span if spans were given."""

    text: str
    spans: list[Span] | None
    hints: list[Span]
    found: dict[Span | int, TaggedWord] = field(default_factory=dict)

    @cached_property
    def sorted_spans(self) -> list[Span]:
        return sorted(set(self.spans or ()))

    def answers(self) -> list[TaggedWord | None]:
        if self.spans is None:
            return list(self.found.values())
        return [self.found.get(span) for span in self.spans]


class _Part(NamedTuple):
    job: _Job
    words: Words
    passage: Passage
    spans: list[Span]  # One for each match, if they were given.


class Tagger:
    """Gives WordNet 3.0 senses to English text.

    Threads may share a tagger. A pickle holds only the model's name or path and the options: each
    process that receives it loads the model once, on first use.

    Examples
    --------
    >>> tagger = Tagger.load()
    >>> [(word.text, word.synset) for word in tagger("She sat on the bank of the river.")]
    [('sat', 'sit.v.01'), ('bank', 'bank.n.01'), ('river', 'river.n.01')]
    """

    def __init__(self, judge: "Judge", origin: Origin) -> None:
        self._judge, self._origin = judge, origin

    def __getstate__(self) -> str:
        return json.dumps(self._origin)  # One string pickles to the same bytes in every process.

    def __setstate__(self, state: str) -> None:
        self._origin = Origin(*json.loads(state))

    @cached_property
    def _judge(self) -> "Judge":
        return reopen_judge(self._origin)

    @property
    def about(self) -> dict[str, Any]:
        """The model's encoder, corpora and recipe."""
        return self._judge.model.about

    @property
    def precision(self) -> str:
        return self._judge.runtime.precision

    @property
    def device(self) -> str:
        return self._judge.runtime.device

    @classmethod
    def load(
        cls,
        model: StrPath = "base",
        *,
        precision: str = "auto",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> Self:
        """Open "base", "fast" or a trained file, fetching its encoder if this is the first time.

        The options are those of `fastwsd.encoders.TransformerEncoder`.
        """
        return cls(*open_judge(model, precision, device, n_jobs))

    def __call__(
        self, text: str, spans: Spans | None = None, *, hints: Spans = ()
    ) -> list[TaggedWord]:
        """Tag one text.

        Parameters
        ----------
        spans : list of Span or of (start, end[, lemma[, pos]]), optional
            Tag only these, in this order. A span that WordNet lacks is left out. A lemma or part
            of speech that WordNet cannot follow is ignored.
        hints : list of Span
            Parts of speech from another tagger, for some or all words. Everything is still tagged.
        """
        return next(self.pipe([text], None if spans is None else [spans], hints=[hints]))

    def pipe(
        self,
        texts: Iterable[str],
        spans: Iterable[Spans] | None = None,
        *,
        hints: Iterable[Spans] | None = None,
    ) -> Iterator[list[TaggedWord]]:
        """Tag many texts in shared batches, reading them only a little ahead of the answers.

        `spans` and `hints` hold, for each text, what a call of the tagger takes.
        """
        if isinstance(texts, str):
            raise InputError("pipe takes many texts. For one, call tagger(text).")
        answers = self._run(_jobs(texts, spans, hints))
        return ([word for word in found if word] for found in answers)

    def disambiguate(self, instances: Iterable[Instance]) -> list[TaggedWord | None]:
        """An answer for each instance that `fastwsd.read` gave, or None where WordNet has none.

        The sentences of one document of an all-words corpus serve each other as context.
        """
        documents = [list(run) for _, run in groupby(instances, _document_of)]
        placed = [_join(document) for document in documents]
        answers = self._run(
            _jobs((text for text, _ in placed), (spans for _, spans in placed), None)
        )
        return [
            word and word.moved(one.start - word.start)
            for document, words in zip(documents, answers, strict=True)
            for one, word in zip(document, words, strict=True)
        ]

    def _run(self, jobs: Iterator[_Job]) -> Iterator[list[TaggedWord | None]]:
        waiting: deque[_Job] = deque()  # Read to the end, with parts still in the batch.
        parts: list[_Part] = []
        size, matcher, sections = 0, Matcher(self._judge.lexicon), count()
        for job in jobs:
            runs = group_sentences(
                split_sentences(job.text), repeat(PASSAGE_WORDS), part_repeats=True
            )
            while section := list(islice(runs, SECTION_PASSAGES)):
                parts += _match(job, section, next(sections), matcher)
                size += sum(len(words.forms) for words in section)
                if size >= WORDS_AT_ONCE:
                    yield from self._finish(parts, waiting)
                    size, matcher = 0, Matcher(self._judge.lexicon)
            waiting.append(job)
            if len(waiting) >= TEXTS_AT_ONCE:
                yield from self._finish(parts, waiting)
        yield from self._finish(parts, waiting)

    def _finish(
        self, parts: list[_Part], waiting: deque[_Job]
    ) -> Iterator[list[TaggedWord | None]]:
        """Empty both lists, and yield the answers for the texts that were waiting."""
        lexicon = self._judge.lexicon
        keys, name = lexicon.keys, lexicon.synset_name
        verdicts = self._judge.judge([part.passage for part in parts]) if parts else ()
        for owner, place, senses, scores in verdicts:
            job, words, passage, spans = parts[owner]
            first, last = passage.matches[place][:2]
            start, end = spans[place][:2] if spans else (words.starts[first], words.ends[last])
            if not spans and words.forms[last].lower().endswith(("n't", "n’t")):
                end -= len("n't")
            others = senses[1:]
            number = bisect_right(words.sentences, first)
            low, high = words.sentences[number - 1 : number + 1]
            job.found[spans[place] if spans else start] = TaggedWord(
                job.text[start:end],
                start,
                end,
                *split_key(keys[senses[0]]),
                keys[senses[0]],
                name(senses[0]),
                scores[0],
                tuple(
                    map(Alternative, map(keys.__getitem__, others), map(name, others), scores[1:])
                ),
                *lexicon.relatives(senses[0]),
                (words.starts[low], words.ends[high - 1]),
            )
        parts.clear()
        while waiting:
            yield waiting.popleft().answers()


def _document_of(instance: Instance) -> str:
    """All-words ids are document.sentence.token."""
    return instance.id.rsplit(".", 2)[0] if instance.all_words else instance.text


def _join(instances: list[Instance]) -> tuple[str, list[Span]]:
    texts, spans, offset = [], [], 0
    for text, run in groupby(instances, lambda instance: instance.text):
        for one in run:
            lemma, pos = split_item(one.word)
            spans.append(Span(offset + one.start, offset + one.end, lemma, one.pos or pos))
        texts.append(text)
        offset += len(text) + 2
    return "\n\n".join(texts), spans


def _jobs(
    texts: Iterable[str], spans: Iterable[Spans] | None, hints: Iterable[Spans] | None
) -> Iterator[_Job]:
    sources = [None if given is None else iter(given) for given in (spans, hints)]
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"Expected a text, but got {text!r:.60}. Give strings only.")
        try:
            own, hinted = [None if s is None else check_spans(next(s), text) for s in sources]
        except StopIteration:
            raise InputError("There are more texts than lists of spans. Give one each.") from None
        yield _Job(text, own, sorted(hinted or []))


def _match(job: _Job, section: list[Words], number: int, matcher: Matcher) -> Iterator[_Part]:
    for words in section:
        given, matches = [], []
        if job.spans is None:
            matches = sorted([*matcher.matches(words), *matcher.contractions(words)])
            if job.hints:
                matches = list(follow_hints(matches, words, job.hints, matcher))
        for span, first, last in spans_among(words, job.sorted_spans):
            if readings := readings_of(span, job.text, matcher):
                given.append(span)
                matches.append(Match(first, last, readings))
        if matches:
            passage = Passage(words.forms, words.cases, matches, bool(given), number)
            yield _Part(job, words, passage, given)
