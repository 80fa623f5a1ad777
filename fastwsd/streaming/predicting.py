"""Applies a saved model to a stream: the rows of tables, and its words' occurrences in text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from fastwsd._utils.archive import NETWORKS, kind_of
from fastwsd._utils.files import digest_of, shown
from fastwsd.data.documents import read_contents
from fastwsd.data.formats.key import is_key
from fastwsd.data.formats.registry import TABLE_SUFFIXES, TEXT_SUFFIXES
from fastwsd.data.inputs import Inputs
from fastwsd.data.instance import Instance
from fastwsd.data.options import ReadOptions
from fastwsd.data.output_rows import rows_for
from fastwsd.data.reading import read
from fastwsd.data.sheets import Row
from fastwsd.data.words.search import Search
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.errors import some
from fastwsd.labelling.finding import Counts, instances_in, numbering, renamed
from fastwsd.streaming.merging import merged
from fastwsd.streaming.running import Job
from fastwsd.word_networks import WordNetworks

PARTITION_CHARACTERS = 1 << 16
SUFFIXES = {*TEXT_SUFFIXES, *TABLE_SUFFIXES} - {".json"}

SavedModel = Disambiguator | WordNetworks


def load(path: Path, options: dict[str, Any]) -> tuple[SavedModel, object]:
    """The saved model, and what tells it from any other."""
    model = (WordNetworks if kind_of(path) == NETWORKS else Disambiguator).load(path, **options)
    return model, (digest_of(path), model.min_score, model.encoder.settings, options.get("device"))


def nothing_for(model: SavedModel) -> str:
    return (
        "There is nothing to predict. Give a table with rows of word and text, or a text that "
        f"holds one of the model's words: {some(list(model.senses))}."
    )


def search_for(
    model: SavedModel, language: str | None, forms: Mapping[str, list[str]], exclude: Sequence[str]
) -> Search:
    """How the model's words are found in text."""
    if isinstance(model, Disambiguator):
        return model.search(language, forms, exclude)
    return Search.of((word.replace("_", " ") for word in model.senses), language, forms, exclude)


def read_for(search: Search, inputs: Inputs, counts: Counts | None = None) -> Iterator[Instance]:
    """The instances, in order. As in `fastwsd.read`, a row that files share comes once."""
    if any(map(is_key, inputs.paths)):  # A key may label any row, so all are read at once.
        stated = inputs.options
        yield from read(
            *inputs.paths,
            encoding=stated.encoding,
            columns=stated.columns,
            language=stated.language,
        )
        return
    with numbering() as number:

        def read_file(path: Path, options: ReadOptions) -> Iterator[Instance]:
            for kind, contents in groupby(read_contents(path, options), type):
                run: Iterator[Any] = contents
                if kind is Instance:
                    yield from run
                else:
                    stretches = search.stretches(run, shown(path))
                    found = instances_in(search, stretches, Counts() if counts is None else counts)
                    yield from (renamed(one, number) for one in found)

        are_several = len(list(islice(inputs.files(), 2))) > 1
        instances = inputs.read(read_file)
        for instance in instances:
            if instance.file and are_several:  # What was found in a text has no file, nor a twin.
                yield from merged(chain([instance], instances))
            else:
                yield instance


def predicting(model: SavedModel, identity: object, form: str) -> Job:
    """The job of `fastwsd predict`. It counts the rows that deserve a look."""
    return Job(partial(_work, model, form), identity, PARTITION_CHARACTERS)


def numbered(instances: Iterator[Instance]) -> Iterator[Instance]:
    """In a key, a row without an id goes by its number in the whole stream."""
    return (one if one.id else replace(one, id=str(n)) for n, one in enumerate(instances, 1))


def _work(
    model: SavedModel, form: str, instances: list[Instance]
) -> tuple[list[Row], Counter[str]]:
    if isinstance(model, WordNetworks):
        predictions, columns, doubts = model.predict(instances), None, Counter[str]()
    else:
        results = model.apply(instances)
        predictions, columns, doubts = results.predictions, results.columns, results.doubts
    return rows_for(form, instances, predictions, columns), doubts
