"""Writes tagged words as they come: to a terminal, as JSON Lines, as a table or as a key."""

import codecs
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

from fastwsd.corpora.delimited import delimited_lines
from fastwsd.corpora.downloads import find_corpus
from fastwsd.corpora.jsonlines import json_lines
from fastwsd.corpora.keys import key_field, key_item
from fastwsd.corpora.sheets import Row, Sheet
from fastwsd.corpora.wordnet import WordNet
from fastwsd.corpora.writing import check_format, check_output, format_table
from fastwsd.errors import InputError
from fastwsd.files import atomic_write, check_writable
from fastwsd.labelling.finding import list_files
from fastwsd.tagger.sources import Tagged, is_own_output

COLUMNS = [
    *("document", "id", "text", "start", "end", "lemma", "pos", "sense", "synset", "score"),
    *("alternatives", "synonyms", "hypernym", "sentence"),
]
ALTERNATIVES = 3
SHEET_ROWS = 1_048_575


def check_destination(path: Path, inputs: list[Path]) -> None:
    """An earlier output of the tagger may be replaced, but no input or other file with senses."""
    check_format(path)
    check_writable(path)
    if not path.is_file():
        return
    is_own = is_own_output(path)
    for source, is_named in list_files(inputs, lambda error: None):
        if source.exists() and source.samefile(path) and (is_named or not is_own):
            raise InputError(f"{path} is one of the inputs. Write to another file.")
    if not is_own:
        check_output(path, [])


def write_tagged(tagged: Iterable[Tagged], path: Path | None) -> None:
    if path is None:
        is_utf8 = (sys.stdout.encoding or "utf-8").lower() == "utf-8"
        if sys.stdout.isatty():
            sys.stdout.writelines(f"{line}\n" for line in _readable(tagged))
        else:
            sys.stdout.writelines(json_lines(_rows(tagged), ascii_only=not is_utf8))
        sys.stdout.flush()
        return
    with atomic_write(path) as file:
        file.writelines(_file_content(tagged, path))


def _file_content(tagged: Iterable[Tagged], path: Path) -> Iterator[bytes]:
    match path.suffix.lower():
        case ".jsonl":
            yield from map(str.encode, json_lines(_rows(tagged)))
        case ".key":
            yield from map(str.encode, _key_lines(tagged))
        case ".xlsx":
            rows = list(islice(map(_flat, _rows(tagged)), SHEET_ROWS + 1))
            if len(rows) > SHEET_ROWS:
                raise InputError(f"Too many words for a workbook. Write {path.stem}.csv instead.")
            yield format_table(rows, path)
        case suffix:
            yield codecs.BOM_UTF8  # Without it, Excel would misread accents.
            layout = Sheet({}, separator="\t" if suffix == ".tsv" else ",")
            for row in chain([{name: name for name in COLUMNS}], map(_flat, _rows(tagged))):
                yield from delimited_lines([row], COLUMNS, layout)


def _rows(tagged: Iterable[Tagged]) -> Iterator[Row]:
    for (document, _, offset, instance), words in tagged:
        place = {"document": document} | ({"id": instance.id} if instance else {})
        for word in words:
            others = [other._asdict() for other in word.alternatives[:ALTERNATIVES]]
            yield (
                place
                | (word.moved(offset) if offset else word)._asdict()
                | {"alternatives": others}
            )


def _flat(row: Row) -> Row:
    lists: dict[str, Any] = {
        "alternatives": ", ".join(f"{a['synset']} {a['score']:.2f}" for a in row["alternatives"]),
        "synonyms": ", ".join(row["synonyms"]),
        "sentence": "{} to {}".format(*row["sentence"]),
    }
    return dict.fromkeys(COLUMNS, "") | row | lists


def _key_lines(tagged: Iterable[Tagged]) -> Iterator[str]:
    for part, words in tagged:
        if not (one := part.instance) or not one.id:
            raise InputError(
                f"A key needs instances with ids, and {part.document or 'the text'} has none. "
                "Write a .jsonl or .csv file."
            )
        item = [] if one.all_words else [key_item(one.word, one.id)]
        yield " ".join(map(key_field, [*item, one.id, words[0].sense])) + "\n"


def _readable(tagged: Iterable[Tagged]) -> Iterator[str]:
    """Each sentence, with a line or two for each of its words."""
    from rich.cells import cell_len, set_cell_size

    from fastwsd.corpora.terminal import printable

    wordnet = WordNet() if find_corpus("wordnet") else None
    pairs = ((part, word) for part, words in tagged for word in words)
    shown_document = ""
    for (document, sentence), run in groupby(
        pairs, lambda pair: (pair[0].document, pair[0].text[slice(*pair[1].sentence)])
    ):
        if document != shown_document:
            yield f"== {printable(shown_document := document)}"
        yield printable(sentence)
        words = [word for _, word in run]
        text_width = max(cell_len(printable(word.text)) for word in words)
        name_width = max(len(word.synset) for word in words)
        for word in words:
            lead = f"  {set_cell_size(printable(word.text), text_width)}  "
            lead += f"{word.synset:{name_width}}  {word.score:.2f}  "
            relatives = [", ".join(word.synonyms), word.hypernym and f"under: {word.hypernym}"]
            synset = wordnet and wordnet.synset(word.sense)
            notes = [synset.definition] if synset else []
            notes += ["; ".join(filter(None, relatives))] * any(relatives)
            yield (lead + f"\n{' ' * cell_len(lead)}".join(notes)).rstrip()
        yield ""
