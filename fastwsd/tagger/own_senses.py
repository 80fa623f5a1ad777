"""A glossary's senses for its own words, from the vectors of the tagger's one pass."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastwsd._utils.files import StrPath
from fastwsd.data.glossary import Glossary
from fastwsd.data.instance import Instance, split_item
from fastwsd.data.parts_of_speech import wordnet_pos
from fastwsd.data.sense_keys import WORDNET
from fastwsd.data.words.languages import ENGLISH
from fastwsd.disambiguator.evidence import Entries
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.encoders.contexts import unit_rows
from fastwsd.encoders.transformer.adapters import BUNDLED
from fastwsd.errors import InputError
from fastwsd.tagger.jobs import JobPart, TextJob
from fastwsd.tagger.quantized import Float32s
from fastwsd.tagger.results import Span, TaggedWord


class OwnSenses:
    """A model of the glossary alone. `digest` tells it from any other."""

    def __init__(self, glossary: Glossary, tagger: StrPath, **options: Any) -> None:
        if tagger not in BUNDLED:
            raise InputError(f"A glossary needs a bundled tagger: {' or '.join(BUNDLED)}.")
        entries = Entries.of(glossary, glossary.words).instances
        if not entries:
            raise InputError(
                f"{glossary.file} has no definition or example to tag by. Add one for each sense."
            )
        self.digest = zlib.crc32(repr(entries).encode(errors="replace"))
        # With these options, the encoder of the same name gives the tagger's vectors.
        self._wsd = Disambiguator(tagger, language=ENGLISH, drop=False, topic=0, **options)
        self._search = self._wsd.fit(senses=glossary).search()
        # The glossary's vectors are cached, but never the text's.
        definitions = self._wsd._fitted.definitions
        assert definitions
        assert definitions.sentence_encoder
        quiet = definitions.sentence_encoder.settings | {"cache": False, "progress": False}
        definitions.sentence_encoder = definitions.sentence_encoder.alongside(quiet)

    def uses_in(self, job: TextJob) -> list[Span]:
        """Each has the glossary's word as its lemma."""
        found = self._search.occurrences(job.text, self._search.languages_of(job.text))
        uses = sorted(Span(start, end, word) for word, start, end in found)
        places = {span[:2] for span in job.sorted_spans}
        return uses if job.spans is None else [use for use in uses if use[:2] in places]

    def record(self, parts: Sequence[JobPart], vectors: Float32s) -> None:
        """Add the answers to their jobs. `vectors` has a row for each word of the parts."""
        instances, rows, places, total = [], [], [], 0
        for job, words, passage, _, own, _ in parts:
            for use, (first, last) in zip(own, passage.wanted, strict=False):
                low, high = words.sentence_span(first)
                start = min(low, use.start)
                text = job.text[start : max(high, use.end)]
                instances.append(Instance(use.lemma, text, use.start - start, use.end - start))
                rows.append((total + first, total + last))
                places.append((job, use, (start, start + len(text))))
            total += len(passage.forms)
        if not instances:
            return
        results = self._wsd._apply(instances, unit_rows(vectors[np.array(rows)].sum(axis=1)))
        for (job, use, sentence), answer in zip(places, results.predictions, strict=True):
            if answer.sense.lower() == WORDNET:
                continue
            (lemma, tag), text = split_item(use.lemma), job.text[use.start : use.end]
            sense = answer.sense, "", answer.score or 0.0
            job.own_found.append(
                TaggedWord(
                    text, use.start, use.end, lemma, wordnet_pos(tag), *sense, (), (), "", sentence
                )
            )
