"""How `report`, `discover`, `compare` and `good_examples` read their rows and learn from them."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from fastwsd.corpora.glossaries import open_glossary
from fastwsd.data.instance import Instance
from fastwsd.data.labels import with_labellers_answer
from fastwsd.data.options import ReadOptions
from fastwsd.data.reading import read
from fastwsd.disambiguator.evidence import Entries
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.disambiguator.results import Results
from fastwsd.encoders.base import Encoder
from fastwsd.errors import InputError
from fastwsd.methods.examples import Floats


def read_for(
    wsd: Disambiguator | None,
    source: Any,
    senses: Any,
    encoding: str | None,
    columns: Mapping[str, str] | None,
) -> tuple[Disambiguator, list[Instance]]:
    """A copy of `wsd` that has the glossary and may be fitted, and the rows."""
    wsd = copy(wsd) if wsd else Disambiguator()
    options = ReadOptions(encoding, columns, wsd.language)
    wsd.glossary = open_glossary(senses, options) or wsd.glossary
    instances = read(
        source, senses=wsd.glossary, encoding=encoding, columns=columns, language=wsd.language
    )
    if not instances:
        raise InputError("There are no rows. Name a table of occurrences.")
    return wsd, instances


def fit_and_encode(
    wsd: Disambiguator, instances: Sequence[Instance]
) -> tuple[Results | None, Encoder, Floats]:
    """The results, unless there is neither a label nor a definition; the encoder; the vectors."""
    is_labelled = any(with_labellers_answer(instance).senses for instance in instances)
    if not is_labelled and not Entries.of(wsd.glossary, [*{i.word for i in instances}]).texts:
        encoder = wsd.encoder_for(instances)
        return None, encoder, encoder.encode(instances)
    results = wsd.fit(instances).results_
    vectors = results.vectors
    if rest := [row for row, i in enumerate(instances) if i.word not in results.senses]:
        vectors[rest] = wsd.encode([instances[row] for row in rest])
    return results, wsd.encoder_, vectors
