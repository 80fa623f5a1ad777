"""The tagger as callers see it."""

import json
import logging
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count, groupby, islice, repeat
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

from fastwsd._utils.files import StrPath
from fastwsd.data.instance import Instance
from fastwsd.data.sense_keys import names_wordnet
from fastwsd.errors import InputError
from fastwsd.tagger.batch import PASSAGE_WORDS
from fastwsd.tagger.grouping import group_sentences
from fastwsd.tagger.jobs import (
    JobPart,
    Spans,
    TextJob,
    document_of,
    join_instances,
    make_jobs,
    match_section,
    record,
)
from fastwsd.tagger.language import ForeignSentences
from fastwsd.tagger.loading import Origin, open_decoder, reopen_decoder
from fastwsd.tagger.repeats import reread
from fastwsd.tagger.results import TaggedWord
from fastwsd.tagger.words import split_sentences

if TYPE_CHECKING:
    from fastwsd.tagger.decoder import Decoder
    from fastwsd.tagger.own_senses import OwnSenses

logger = logging.getLogger(__name__)

WORDS_AT_ONCE = 16_000  # Enough to fill the encoder's batches with passages of like length.
TEXTS_AT_ONCE = 4_000
SECTION_PASSAGES = 24


_ON_A_GPU: "WeakSet[Tagger]" = WeakSet()


def _reopen_after_fork() -> None:
    """A child cannot use its parent's GPU, so it chooses a device afresh on first use."""
    for tagger in _ON_A_GPU:
        vars(tagger).pop("_decoder", None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reopen_after_fork)


class Tagger:
    """Gives WordNet 3.0 senses to English text.

    Get one from `Tagger.load`. Threads may share it. A pickle holds only the model's name or path
    and the options, and a glossary's vectors: each process that receives it loads the model once,
    on first use.

    Attributes
    ----------
    about : dict
        The model's encoder, corpora and recipe.
    new_senses : dict
        The definitions of the senses that it knows beyond WordNet's.
    precision, device : str
        How and where its encoder runs.

    Examples
    --------
    >>> tagger = Tagger.load()
    >>> [(word.text, word.synset) for word in tagger("She sat on the bank of the river.")]
    [('sat', 'sit.v.01'), ('bank', 'bank.n.01'), ('river', 'river.n.01')]
    """

    def __init__(self, decoder: "Decoder", origin: Origin, own: "OwnSenses | None" = None) -> None:
        self._decoder, self._origin, self._own = decoder, origin, own
        if decoder.runtime.device != "cpu":
            _ON_A_GPU.add(self)

    def __getstate__(self) -> tuple[str, "OwnSenses | None"]:
        # One string pickles to the same bytes in every process.
        return json.dumps(self._origin), self._own

    def __setstate__(self, state: tuple[str, "OwnSenses | None"]) -> None:
        self._origin, self._own = Origin(*json.loads(state[0])), state[1]

    @cached_property
    def _reported(self) -> set[str]:
        return set()

    @cached_property
    def _decoder(self) -> "Decoder":
        return reopen_decoder(self._origin)

    @property
    def about(self) -> dict[str, Any]:
        """The model's encoder, corpora and recipe."""
        return self._decoder.model.about

    @property
    def new_senses(self) -> dict[str, str]:
        """The definitions of the senses that it knows beyond WordNet's, by their names."""
        known = self._decoder.new_senses
        return {sense.key: sense.definition for sense in known.senses} if known else {}

    @property
    def precision(self) -> str:
        return self._decoder.runtime.precision

    @property
    def device(self) -> str:
        return self._decoder.runtime.device

    @classmethod
    def load(
        cls,
        model: StrPath = "base",
        *,
        senses: Any = None,
        precision: str = "auto",
        device: str = "auto",
        n_jobs: int | None = None,
    ) -> Self:
        """Open a tagger, fetching its encoder if this is the first time.

        Parameters
        ----------
        model : {"base", "fast"} or path
            A bundled model, or a file made by ``fastwsd train tagger``.
        senses : path, frame or list of dict, optional
            A glossary, as for `Disambiguator`. Its words get its senses, with no `synset`.
            "wordnet" leaves out the bundled senses that are newer than WordNet.
        precision, device, n_jobs
            As for `fastwsd.encoders.TransformerEncoder`.

        Returns
        -------
        Tagger
        """
        own, wordnet_only = None, names_wordnet(senses)
        if senses is not None and not wordnet_only:
            from fastwsd.corpora.glossaries import open_glossary
            from fastwsd.tagger.own_senses import OwnSenses

            if glossary := open_glossary(senses):
                own = OwnSenses(glossary, model, precision=precision, device=device, n_jobs=n_jobs)
        decoder, origin = open_decoder(model, precision, device, n_jobs)
        return cls(decoder, origin._replace(wordnet_only=wordnet_only), own)

    def __call__(
        self, text: str, spans: Spans | None = None, *, hints: Spans = ()
    ) -> list[TaggedWord]:
        """Tag one text.

        Parameters
        ----------
        text : str
        spans : list of Span or of (start, end[, lemma[, pos]]), optional
            Tag only these, in this order. A span that WordNet lacks is left out. A lemma or part
            of speech that WordNet cannot follow is ignored.
        hints : list of Span
            Parts of speech from another tagger, for some or all words. Everything is still tagged.

        Returns
        -------
        list of TaggedWord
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

        Parameters
        ----------
        texts : iterable of str
        spans, hints : iterable, optional
            For each text, what a call of the tagger takes.

        Returns
        -------
        iterator of list of TaggedWord
            One list for each text.
        """
        if isinstance(texts, str):
            raise InputError("pipe takes many texts. For one, call tagger(text).")
        answers = self._run(make_jobs(texts, spans, hints))
        return ([word for word in found if word] for found in answers)

    def disambiguate(self, instances: Iterable[Instance]) -> list[TaggedWord | None]:
        """Give a sense to each instance, such as those of an all-words corpus.

        Parameters
        ----------
        instances : iterable of Instance
            As `fastwsd.read` gives them. One document's sentences serve each other as context.

        Returns
        -------
        list of TaggedWord or None
            One for each instance; None where WordNet lacks the word.
        """
        documents = [list(run) for _, run in groupby(instances, document_of)]
        placed = [join_instances(document) for document in documents]
        answers = self._run(
            make_jobs((text for text, _ in placed), (spans for _, spans in placed), None)
        )
        return [
            word and word.moved(one.start - word.start)
            for document, words in zip(documents, answers, strict=True)
            for one, word in zip(document, words, strict=True)
        ]

    def _run(self, jobs: Iterator[TextJob]) -> Iterator[list[TaggedWord | None]]:
        waiting: deque[TextJob] = deque()  # Read to the end, with parts still in the batch.
        parts: list[JobPart] = []
        size, matcher, sections = 0, self._decoder.matcher, count()
        reach = self._decoder.model.setting("repeat_reach")
        for job in jobs:
            if self._own:
                job.own = self._own.uses_in(job)
            sentences, foreign = split_sentences(job.text), ForeignSentences(job.text, matcher)
            if job.spans is None:
                sentences = filter(foreign.is_english, sentences)
            runs = group_sentences(sentences, repeat(PASSAGE_WORDS), repeat_reach=reach)
            while section := list(islice(runs, SECTION_PASSAGES)):
                parts += match_section(
                    job, section, next(sections), matcher, self._decoder.new_senses
                )
                size += sum(len(words.forms) for words in section)
                if size >= WORDS_AT_ONCE:
                    yield from self._finish(parts, waiting)
                    size = 0
            self._report(foreign.found)
            waiting.append(job)
            if len(waiting) >= TEXTS_AT_ONCE:
                yield from self._finish(parts, waiting)
        yield from self._finish(parts, waiting)

    def _report(self, languages: set[str]) -> None:
        for language in sorted(languages - self._reported):
            self._reported.add(language)
            logger.warning(
                f"Some of the text is not English (it looks like {language!r}), so those sentences "
                "get no senses. For other languages, use `propagate` with a glossary or labels."
            )

    def _finish(
        self, parts: list[JobPart], waiting: deque[TextJob]
    ) -> Iterator[list[TaggedWord | None]]:
        """Empty both lists, and yield the answers for the texts that were waiting."""
        if parts:
            self._answer(parts)
        parts.clear()
        while waiting:
            yield waiting.popleft().answers()

    def _answer(self, parts: list[JobPart]) -> None:
        parts.sort(key=lambda part: not part.passage.matches)  # The decoder takes the first ones.
        passages = [part.passage for part in parts]
        decoder, with_new = self._decoder, not self._origin.wordnet_only
        vectors = decoder.scorer.encode(passages)
        decoded = defaultdict(list)
        if matched := [passage for passage in passages if passage.matches]:
            for match in reread(decoder, matched, list(decoder.decode(matched, vectors))):
                decoded[match.passage].append(match)
        rivals = decoder.rivals(passages, [part.new for part in parts], vectors)
        for number, part in enumerate(parts):
            record(part, decoded[number], rivals[number], decoder.lexicon, with_new=with_new)
        if self._own:
            self._own.record(parts, vectors)
