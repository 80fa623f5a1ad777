"""The spaCy component ``nlp.add_pipe("fastwsd")``.

spaCy imports this module whenever it makes a pipeline, so the model loads on first use.
"""

import shutil
from collections.abc import Iterable, Iterator
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.tokens import Doc, Span, Token

if TYPE_CHECKING:
    from fastwsd.disambiguator.model import Disambiguator
    from fastwsd.tagger import Tagger

SPAN_GROUP = "senses"
ATTRIBUTES = ("sense", "synset", "sense_score")
# Dates, amounts and the like are entities too, but their words have ordinary senses.
NAMES = {
    *("PERSON", "PER", "ORG", "GPE", "LOC", "FAC", "NORP"),
    *("PRODUCT", "EVENT", "WORK_OF_ART", "LAW", "LANGUAGE", "MISC"),
}
MODEL_FILE = "model.npz"


@Language.factory(
    "fastwsd",
    default_config={
        "model": "base",
        "precision": "auto",
        "device": "auto",
        "n_jobs": None,
        "hints": False,
    },
    assigns=["doc.spans", *(f"token._.{name}" for name in ATTRIBUTES)],
)
def make_component(
    nlp: Language,
    name: str,
    model: str,
    precision: str,
    device: str,
    n_jobs: int | None,
    hints: bool,
) -> "SenseTagger":
    return SenseTagger(model, hints=hints, precision=precision, device=device, n_jobs=n_jobs)


class SenseTagger:
    """Sets ``doc.spans["senses"]``, and on its spans and their tokens the `ATTRIBUTES`.

    `model` is a WordNet tagger, or a saved `Disambiguator`, whose senses have no synset.
    With `hints`, the tagger follows all upstream parts of speech and entities.
    The attributes hold plain values, so documents can be saved and sent between processes.
    """

    def __init__(self, model: str, *, hints: bool = False, **options: Any) -> None:
        self.model, self.hints, self.options = model, hints, options
        self._tagger: Tagger | Disambiguator | None = None
        _add_extensions()

    @property
    def tagger(self) -> "Tagger | Disambiguator":
        if self._tagger is None:
            from fastwsd._utils.archive import DISAMBIGUATOR, kind_of
            from fastwsd.disambiguator.model import Disambiguator
            from fastwsd.tagger import Tagger

            if kind_of(self.model) == DISAMBIGUATOR:  # It has a precision of its own.
                stated = {name: value for name, value in self.options.items() if value != "auto"}
                self._tagger = Disambiguator.load(self.model, **stated)
            else:
                self._tagger = Tagger.load(self.model, **self.options)
        return self._tagger

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 0) -> Iterator[Doc]:
        """The tagger sizes its own batches, by words."""
        from fastwsd.tagger import Tagger

        docs, texts = tee(docs)
        if isinstance(self.tagger, Tagger):
            texts, hinted = tee(texts)
            hints = map(_hints if self.hints else _opening_names, hinted)
            tagged = self.tagger.pipe((doc.text for doc in texts), hints=hints)
            for words, doc in zip(tagged, docs, strict=True):
                spans = (
                    _annotate(doc, w.start, w.end, w.sense, w.synset or None, w.score)
                    for w in words
                )
                yield _with_spans(doc, spans)
        else:
            for uses, doc in zip(self.tagger.pipe(doc.text for doc in texts), docs, strict=True):
                spans = (_annotate(doc, u.start, u.end, u.sense, None, u.score) for u in uses)
                yield _with_spans(doc, spans)

    def to_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> None:
        """A model of your own travels with the pipeline."""
        from fastwsd.encoders.transformer.adapters import BUNDLED

        target = Path(path, MODEL_FILE)
        target.parent.mkdir(exist_ok=True)
        if self.model not in BUNDLED and Path(self.model).resolve() != target.resolve():
            shutil.copyfile(self.model, target)

    def from_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> Self:
        from fastwsd.encoders.transformer.adapters import BUNDLED

        if self.model not in BUNDLED:
            self.model, self._tagger = str(Path(path, MODEL_FILE).resolve()), None
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "hints": self.hints, **self.options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        SenseTagger.__init__(self, **state)


def _add_extensions() -> None:
    for kind in (Token, Span):
        for name in ATTRIBUTES:
            if not kind.has_extension(name):
                kind.set_extension(name, default=None)


def _hints(doc: Doc) -> list[tuple[int, int, str, str]]:
    return [
        (token.idx, token.idx + len(token), "", "PROPN" if token.ent_type_ in NAMES else token.pos_)
        for token in doc
        if token.pos or token.ent_type
    ]


def _opening_names(doc: Doc) -> list[tuple[int, int, str, str]]:
    """Names whose capital the tagger cannot see, as they open a sentence. In all else it is more
    often right than spaCy's small pipeline, which takes headlines for names."""
    from fastwsd.tagger.words import Case, split_sentences

    names = {ent.start_char: ent for ent in doc.ents if ent.label_ in NAMES and len(ent) == 1}
    return [
        (start, names[start].end_char, "", "PROPN")
        for words in (split_sentences(doc.text) if names else ())
        for start, case in zip(words.starts, words.cases, strict=True)
        if case == Case.INITIAL and start in names and names[start][0].pos_ in ("PROPN", "")
    ]


def _with_spans(doc: Doc, spans: Iterable[Span | None]) -> Doc:
    doc.spans[SPAN_GROUP] = [span for span in spans if span is not None]
    return doc


def _annotate(
    doc: Doc, start: int, end: int, sense: str, synset: str | None, score: float
) -> Span | None:
    """Nothing is retokenised. A WordNet word that is only part of a token goes without."""
    span = doc.char_span(start, end, synset or sense, sense, alignment_mode="expand")
    if span is None or not sense:
        return None
    before, after = span.text[: start - span.start_char], span.text[end - span.start_char :]
    if synset and (before + after).strip("."):
        return None
    for holder in (span, *span):
        for name, value in zip(ATTRIBUTES, (sense, synset, score), strict=True):
            holder._.set(name, value)
    return span
