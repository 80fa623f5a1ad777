"""The saved file of a `Disambiguator`, and what it must hold so that no index can go astray."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np

from fastwsd._utils.archive import DISAMBIGUATOR, open_model, typed, write_model
from fastwsd._utils.array_checks import Arrays, check_range, check_shapes, ensure
from fastwsd._utils.files import StrPath
from fastwsd.disambiguator.evidence import Definitions
from fastwsd.disambiguator.sense_index import SenseIndex
from fastwsd.encoders.definitions import SenseVectors
from fastwsd.encoders.saved import check_settings, saved_encoder
from fastwsd.graph.groups import Indices
from fastwsd.methods.base import Method
from fastwsd.methods.examples import Examples
from fastwsd.methods.novelty import SAME, Novelty
from fastwsd.methods.registry import method_class, name_to_save

SHAPES = {
    "vectors": "float32 rows width",
    "labels": "float32 rows columns",
    "groups": "int64 rows",
    "forms": "int64 rows",
    "usual_distance": "float32 words",
    "log_odds": "float32 words",
}
EXAMPLE_ARRAYS = ("vectors", "labels", "groups", "forms")
GLOSSARY_SHAPES = {
    "entries": "bool rows",
    "targets": "float32 definitions target_width",
    "biases": "float32 definitions",
    "sentences": "float32 definitions sentence_width",
}
METHOD_PREFIX = "method."


class SavedMethod(TypedDict):
    name: str
    parameters: NotRequired[dict[str, Any]]


class SavedGlossary(TypedDict):
    definitions: dict[str, dict[str, str]]
    sentence_encoder: dict[str, Any] | None


class SavedHeader(TypedDict):
    encoder: dict[str, Any]
    method: SavedMethod
    min_score: float
    senses: dict[str, list[str]]
    forms: list[tuple[str, str]]
    language: NotRequired[str | None]
    glossary: NotRequired[SavedGlossary]


class Learnt(NamedTuple):
    """What `Disambiguator.fit` finds out, beside the encoder."""

    sense_index: SenseIndex
    method: Method
    novelty: Novelty
    language: str | None
    definitions: Definitions | None


def write_learnt(path: StrPath, learnt: Learnt, encoder: dict[str, Any], min_score: float) -> None:
    name = name_to_save(learnt.method)
    parameters, own_arrays = learnt.method.stored()
    header = {
        "encoder": encoder,
        "method": {"name": name, "parameters": parameters},
        "min_score": min_score,
        "senses": learnt.sense_index.senses,
        "forms": learnt.sense_index.forms,
        "language": learnt.language,
    }
    examples = learnt.method.examples_
    arrays = {name: getattr(examples, name) for name in EXAMPLE_ARRAYS} | learnt.novelty._asdict()
    if definitions := learnt.definitions:
        sentences = definitions.sentence_encoder and definitions.sentence_encoder.settings
        header["glossary"] = {"definitions": definitions.texts, "sentence_encoder": sentences}
        arrays |= {"entries": examples.entries} | definitions.vectors._asdict()
    arrays |= {METHOD_PREFIX + key: array for key, array in own_arrays.items()}
    write_model(path, DISAMBIGUATOR, header, arrays)


def read_learnt(path: StrPath, running: dict[str, Any]) -> tuple[Learnt, dict[str, Any], float]:
    """What `write_learnt` was given. A sentence encoder gets the `running` options."""
    with open_model(path, DISAMBIGUATOR) as (stored, arrays):
        header: SavedHeader = typed(stored, SavedHeader)
        check_settings(header["encoder"])
        ensure(0 <= header["min_score"] <= 1, "min_score")
        sense_index = SenseIndex(header["senses"], header["forms"])
        examples = _checked_examples(arrays, sense_index)
        if glossary := header.get("glossary"):
            _check_glossary(glossary, arrays, examples, sense_index)
            examples = examples._replace(entries=arrays["entries"])
        own = arrays.keys() - SHAPES - GLOSSARY_SHAPES.keys()
        own_arrays = {key.removeprefix(METHOD_PREFIX): arrays[key] for key in own}
        parameters = header["method"].get("parameters", {})
        method = method_class(header["method"]["name"]).restore(parameters, own_arrays, examples)
    novelty = Novelty._make(arrays[key] for key in Novelty._fields)
    definitions = None
    if glossary:
        settings = glossary["sentence_encoder"]
        sentences = saved_encoder(path, settings, **running) if settings else None
        vectors = SenseVectors._make(arrays[key] for key in SenseVectors._fields)
        definitions = Definitions(glossary["definitions"], vectors, sentences)
    learnt = Learnt(sense_index, method, novelty, header.get("language"), definitions)
    return learnt, header["encoder"], header["min_score"]


def checked_sense_counts(senses: Mapping[str, Sequence[str]]) -> Indices:
    """Each word's number of senses."""
    ensure(senses and all(word.strip() and own for word, own in senses.items()), "senses")
    "".join(name for word, own in senses.items() for name in (word, *own)).encode()  # surrogates
    return np.array([len(own) for own in senses.values()])


def _checked_examples(arrays: Arrays, sense_index: SenseIndex) -> Examples:
    counts, forms = checked_sense_counts(sense_index.senses), sense_index.forms
    sizes = check_shapes(arrays, SHAPES, words=len(counts))
    ensure(sizes["width"] and sizes["columns"] == max(counts.max(), 2), "labels")
    check_range(arrays, "vectors")
    check_range(arrays, "log_odds", below=10)
    check_range(arrays, "labels", low=0, below=2)
    check_range(arrays, "groups", low=0, below=len(counts))
    ensure(np.array_equal(np.unique(arrays["forms"]), np.arange(len(forms))), "forms")
    numbers = {word: number for number, word in enumerate(sense_index.senses)}
    word_of_form = np.array([numbers[word] for word, form in forms if form])
    ensure(len(word_of_form) == len(forms), "forms")
    ensure(np.array_equal(word_of_form[arrays["forms"]], arrays["groups"]), "forms")
    ensure((arrays["usual_distance"] > SAME / 2).all(), "usual_distance")
    examples = Examples(*(arrays[key] for key in EXAMPLE_ARRAYS))
    own_columns = np.arange(sizes["columns"]) < counts[:, None]
    ensure(np.array_equal(examples.label_counts() > 0, own_columns), "labels")
    return examples


def _check_glossary(
    glossary: SavedGlossary, arrays: Arrays, examples: Examples, sense_index: SenseIndex
) -> None:
    texts, settings = glossary["definitions"], glossary["sentence_encoder"]
    ensure(all(own.keys() <= {*sense_index.senses[word]} for word, own in texts.items()), "senses")
    counts = {"rows": len(examples.groups), "definitions": sum(map(len, texts.values()))}
    sizes = check_shapes(arrays, GLOSSARY_SHAPES, **counts)
    ensure(sizes["target_width"] <= examples.vectors.shape[1], "targets")
    ensure(bool(settings) == bool(sizes["sentence_width"]), "sentences")
    check_range(arrays, *SenseVectors._fields)
    if settings:
        check_settings(settings)
