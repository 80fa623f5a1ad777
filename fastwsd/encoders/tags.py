"""Part-of-speech tags of the target and of three tokens on each side, as features."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from importlib import metadata
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.fft import dct

from fastwsd._utils.cache import Cache, make_key
from fastwsd._utils.extras import require
from fastwsd._utils.progress import progress
from fastwsd.data.instance import Instance
from fastwsd.data.parts_of_speech import UNIVERSAL_CLASS
from fastwsd.encoders.base import Encoder
from fastwsd.encoders.contexts import unit_rows, windows
from fastwsd.errors import ModelError
from fastwsd.graph.vectors import Vectors

REACH = 3
SLOTS = 2 * REACH + 1
SPACY_MODEL = "en_core_web_sm"
SPACY_REACH = REACH + 4  # Its tagger looks four tokens each way, so more text would change nothing.
LENGTH = 0.35  # beside the other features' 1; chosen on Senseval-3's training folds
NULL, SENTENCE_END = "", "."

# A slot marks a Penn Treebank tag and its universal class, so that a corpus with only the classes
# compares with one that has the tags.
CLASS_OF = {NULL: NULL} | UNIVERSAL_CLASS
COLUMNS = {tag: column for column, tag in enumerate(CLASS_OF)}


class WithTags(Encoder):
    """Joins tag features to another encoder's vectors, which are scaled to length 1.

    Tags come from the corpus where it has them, and otherwise from spaCy's English model.
    """

    def __init__(self, encoder: Encoder, *, cache: bool = True, progress: bool = True) -> None:
        self.encoder, self.cache, self.progress = encoder, cache, progress
        self.needs_fit = encoder.needs_fit

    @property
    def settings(self) -> dict[str, Any]:
        return self.encoder.settings | {"pos": True}

    def fitted_to(self, instances: Sequence[Instance]) -> "WithTags":
        return WithTags(self.encoder.fitted_to(instances), cache=self.cache, progress=self.progress)

    def without_dropping(self) -> Encoder:
        return WithTags(self.encoder.without_dropping(), cache=self.cache, progress=self.progress)

    def alongside(self, settings: Mapping[str, Any]) -> Encoder:
        return self.encoder.alongside(settings)

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        instances = list(instances)
        features = tag_features(self.tag_windows(instances))  # first, since spaCy may be missing
        # A rotation changes no cosine, but stops a single tag from deciding Chebyshev distances.
        features = dct(features, norm="ortho")
        vectors = self.encoder.encode(instances)
        self.needs_fit, self.precision_used = False, self.encoder.precision_used
        return np.hstack([unit_rows(features, LENGTH), unit_rows(vectors)])

    def tag_windows(self, instances: Sequence[Instance]) -> list[list[str]]:
        """Seven tags for each instance, which are null beyond the target's sentence."""
        tagged = iter(self._from_spacy([instance for instance in instances if not instance.tags]))
        return [_from_corpus(i) if i.tags else next(tagged) for i in instances]

    def _from_spacy(self, instances: list[Instance]) -> list[list[str]]:
        if not instances:
            return []
        version, cache = spacy_model_version(), Cache(enabled=self.cache)
        words, left, right = windows(instances, SPACY_REACH)
        passages = [
            (
                [words[p] for p in before[::-1] if p],
                one.target.split(),
                [words[p] for p in after if p],
            )
            for one, before, after in zip(instances, left.tolist(), right.tolist(), strict=True)
        ]
        keys = [make_key(SPACY_MODEL, version, passage) for passage in passages]
        found = {key: value.decode().split(" ") for key, value in cache.get_many(keys)}
        if new := {k: passage for k, passage in zip(keys, passages, strict=True) if k not in found}:
            found |= zip(new, self._run_spacy(list(new.values())), strict=True)
            cache.put("vectors", {key: " ".join(found[key]).encode() for key in new})
        return [found[key] for key in keys]

    def _run_spacy(self, passages: list[tuple[list[str], ...]]) -> Iterable[list[str]]:
        unused = ["parser", "senter", "attribute_ruler", "lemmatizer", "ner"]
        nlp = require("spacy").load(SPACY_MODEL, exclude=unused)
        make_doc = require("spacy.tokens").Doc
        docs = (
            make_doc(nlp.vocab, [*before, *target, *after]) for before, target, after in passages
        )
        with progress("Tagging parts of speech", len(passages), show=self.progress) as advance:
            for (before, target, _), doc in zip(passages, nlp.pipe(docs), strict=True):
                advance(1)
                yield _window([token.tag_ for token in doc], len(before), len(before + target))


def spacy_model_version() -> str:
    try:
        return metadata.version(SPACY_MODEL)
    except metadata.PackageNotFoundError:
        raise ModelError(
            f"This text has no part-of-speech tags, and spaCy's {SPACY_MODEL} is not installed. "
            f"Run: pip install 'fastwsd[papers]' && python -m spacy download {SPACY_MODEL}"
        ) from None


def tag_features(tag_windows: Sequence[Sequence[str]]) -> Vectors:
    features = np.zeros((len(tag_windows), SLOTS, len(COLUMNS)), np.float32)
    known = [tag if tag in COLUMNS else "X" for window in tag_windows for tag in window]
    slots = features.reshape(-1, len(COLUMNS))
    for tags in known, map(CLASS_OF.__getitem__, known):
        slots[np.arange(len(slots)), [COLUMNS[tag] for tag in tags]] = 1
    return features.reshape(len(tag_windows), SLOTS * len(COLUMNS))


def _from_corpus(instance: Instance) -> list[str]:
    first = max(bisect_right(instance.tags, instance.start, key=itemgetter(0)) - 1, 0)
    after = bisect_left(instance.tags, instance.end, key=itemgetter(0))
    skipped = max(first - REACH, 0)
    near = instance.tags[skipped : after + REACH]
    # The universal tag set gives every mark the tag that Penn's keeps for a sentence's end.
    tags = [
        "PUNCT" if tag == SENTENCE_END and instance.text[start] not in ".!?" else tag
        for start, tag in near
    ]
    return _window(tags, first - skipped, after - skipped)


def _window(tags: list[str], first: int, after: int) -> list[str]:
    """The window around a target that spans ``tags[first:after]``."""
    left, right = tags[:first][::-1][:REACH], tags[after : after + REACH]
    if SENTENCE_END in left:
        del left[left.index(SENTENCE_END) :]
    if SENTENCE_END in right:
        del right[right.index(SENTENCE_END) + 1 :]
    padding = [NULL] * REACH
    return [
        *(left + padding)[:REACH][::-1],
        (tags[first:] or [NULL])[0],
        *(right + padding)[:REACH],
    ]
