"""The job of `fastwsd tag`: tagged words as JSON Lines, a table, a key, or for a terminal."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter

from fastwsd.corpora.wordnet import WordNet
from fastwsd.data.installed import find_corpus
from fastwsd.data.output_rows import TERMINAL, key_rows
from fastwsd.data.sheets import Row
from fastwsd.errors import InputError
from fastwsd.streaming.running import Job
from fastwsd.tagger.sources import DocumentPart, Tagged, tag_parts
from fastwsd.tagger.tagger import Tagger

COLUMNS = (
    *("document", "id", "text", "start", "end", "lemma", "pos", "sense", "synset", "score"),
    *("alternatives", "synonyms", "hypernym", "sentence"),
)
ALTERNATIVES = 3
PARTITION_CHARACTERS = 16_000  # Larger ones are no quicker, and let the heap grow.


def tagging(tagger: Tagger, form: str) -> Job:
    """The job. It counts the instances that WordNet lacks, by word."""
    wordnet = WordNet() if form == TERMINAL and find_corpus("wordnet") else None
    origin, own = tagger.__getstate__()
    identity = origin, own and own.digest, tagger.precision, tagger.device
    new_senses = tagger.new_senses if form == TERMINAL else {}
    work, show = partial(_work, tagger, form), partial(_readable, wordnet, new_senses)
    return Job(work, identity, PARTITION_CHARACTERS, show, COLUMNS)


def _work(tagger: Tagger, form: str, parts: list[DocumentPart]) -> tuple[list[Row], Counter[str]]:
    if form == "key":
        _check_ids(parts)
    tagged = list(tag_parts(tagger, parts))
    unknown = Counter(one.word for _, words, one in tagged if one and not words)
    if form == "key":
        answers = [
            replace(one, senses=(w.sense,)) for _, words, one in tagged if one for w in words
        ]
        return key_rows(answers), unknown
    rows = _rows(tagged, with_passage=form == TERMINAL)
    return list(rows if form in ("jsonl", TERMINAL) else map(_flat, rows)), unknown


def _check_ids(parts: list[DocumentPart]) -> None:
    for part in parts:
        if not part.instances or not all(one.id for one in part.instances):
            raise InputError(
                f"A key needs instances with ids, and {part.document or 'the text'} has none. "
                "Write a .jsonl or .csv file."
            )


def _rows(tagged: Iterable[Tagged], *, with_passage: bool) -> Iterator[Row]:
    for (document, text, offset, _), words, instance in tagged:
        place = {"document": document} | ({"id": instance.id} if instance else {})
        for word in words:
            row = place | (word.moved(offset) if offset else word)._asdict()
            row["alternatives"] = [other._asdict() for other in word.alternatives[:ALTERNATIVES]]
            if with_passage:
                row["passage"] = (instance.text if instance else text)[slice(*word.sentence)]
            yield row


def _flat(row: Row) -> Row:
    return row | {
        "alternatives": ", ".join(f"{a['synset']} {a['score']:.2f}" for a in row["alternatives"]),
        "synonyms": ", ".join(row["synonyms"]),
        "sentence": "{} to {}".format(*row["sentence"]),
    }


def _readable(
    wordnet: WordNet | None, new_senses: dict[str, str], rows: list[Row]
) -> Iterator[str]:
    """Each sentence, with a line or two for each of its words."""
    from rich.cells import cell_len, set_cell_size

    from fastwsd.data.terminal import printable

    shown_document = ""
    for (document, passage), run in groupby(rows, itemgetter("document", "passage")):
        if document != shown_document:
            yield f"== {printable(shown_document := document)}\n"
        yield f"{printable(passage)}\n"
        words = list(run)
        text_width = max(cell_len(printable(word["text"])) for word in words)
        name_width = max(cell_len(printable(word["synset"] or word["sense"])) for word in words)
        for word in words:
            lead = f"  {set_cell_size(printable(word['text']), text_width)}  "
            name = set_cell_size(printable(word["synset"] or word["sense"]), name_width)
            lead += f"{name}  {word['score']:.2f}  "
            above = word["hypernym"] and f"under: {word['hypernym']}"
            relatives = [", ".join(word["synonyms"]), above]
            synset = wordnet and wordnet.synset(word["sense"])
            notes = [synset.definition] if synset else []
            if word["sense"] in new_senses:
                notes.append(f"{new_senses[word['sense']]} (not in WordNet)")
            if any(relatives):
                notes.append("; ".join(filter(None, relatives)))
            yield (lead + f"\n{' ' * cell_len(lead)}".join(notes)).rstrip() + "\n"
        yield "\n"
