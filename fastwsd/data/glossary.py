"""A table of each word's senses, with their definitions and examples."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from fastwsd._utils import limits
from fastwsd.data.instance import (
    IN_MEMORY,
    SENSE_SEPARATOR,
    UNSURE,
    Instance,
    fold,
    place,
    uncapitalise,
)
from fastwsd.data.labels import MISSING, typed_cell
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.parts import read_sheets, sheet_in_memory
from fastwsd.data.rows import read_instances
from fastwsd.data.sheets import SHEET_CHARACTERS, Request, Row, Sheet, cell
from fastwsd.errors import InputError, some

DEFINITION_COLUMNS = ("definition", "gloss", "description", "meaning")
EXAMPLE_COLUMNS = ("examples", "example")


class Entry(NamedTuple):
    """What a glossary says of a sense. Either part may be empty."""

    definition: str
    examples: tuple[Instance, ...]


class Glossary:
    """The columns ``word`` and ``sense``, and optionally ``definition`` and ``examples``.

    Attributes
    ----------
    words : list of str
        As they were first spelt.
    path : Path or None
        Its file, if it has one, which was read with `options`.
    """

    path: Path | None = None
    options = DEFAULTS

    def __init__(self, source: Any, options: ReadOptions = DEFAULTS) -> None:
        is_file = isinstance(source, str | os.PathLike)
        self.file = str(source) if is_file else IN_MEMORY
        self.path, self.options = Path(source) if is_file else None, options
        request = Request(self.file, ("word", "sense"), options, SHEET_CHARACTERS)
        sheets: Iterable[Sheet]
        sheets = read_sheets(source, request) if is_file else [sheet_in_memory(source, request)]
        self._entries: dict[str, dict[str, Entry]] = {}
        spellings: dict[str, str] = {}
        firsts: dict[tuple[str, str], tuple[str, Entry]] = {}
        for sheet in within_limits(sheets, self.file):
            for where, word, sense, entry in entries_in(sheet, request):
                first, same = firsts.setdefault((uncapitalise(word), fold(sense)), (where, entry))
                if first == where:
                    spellings.setdefault(uncapitalise(word), word)
                    self._entries.setdefault(uncapitalise(word), {})[sense] = entry
                elif entry != same:
                    raise InputError(
                        f"{where}: {word!r} has the sense {sense!r} already, at {first}. Rename "
                        f"one, or make them one row, with {SENSE_SEPARATOR} between examples."
                    )
        self.words = list(spellings.values())
        self._folded = {fold(word): entries for word, entries in self._entries.items()}

    def entries_of(self, word: str) -> dict[str, Entry]:
        """The word's senses in the table's order; empty if it is not listed."""
        return self._entries.get(uncapitalise(word)) or self._folded.get(fold(word), {})

    def senses_of(self, word: str) -> dict[str, str]:
        """The same with their definitions alone."""
        return {sense: entry.definition for sense, entry in self.entries_of(word).items()}

    def with_its_own(self, words: list[str]) -> list[str]:
        """The words, and then the listed ones that none of them stands for."""
        found = {id(self.entries_of(word)) for word in words}
        return [*words, *(word for word in self.words if id(self.entries_of(word)) not in found)]

    def check(self, instances: list[Instance]) -> list[Instance]:
        """The instances with their labels spelt as listed. An unlisted label is an error."""
        checked, slips = [], []
        spellings = cache(lambda word: {fold(sense): sense for sense in self.senses_of(word)})
        for instance in instances:
            listed = spellings(instance.word)
            unknown = [sense for sense in instance.senses if fold(sense) not in listed]
            if unknown:
                slips.append((instance, unknown[0], listed))
            else:
                spelt = tuple(listed[fold(sense)] for sense in instance.senses)
                checked.append(
                    instance if spelt == instance.senses else replace(instance, senses=spelt)
                )
        if slips:
            raise InputError(
                f"These labels are not in {self.file}. Correct them, or add them there:\n"
                + some(slips, "\n", lambda slip: describe_slip(*slip))
            )
        return checked


def within_limits(parts: Iterable[Sheet], file: str) -> Iterable[Sheet]:
    """Each worksheet whole. They are counted as they come, before the slow search for words."""
    sheets: dict[str, Sheet] = {}
    senses = examples = 0
    for part in parts:
        cells = filter(None, texts_under(part, EXAMPLE_COLUMNS).values())
        examples += sum(1 + text.count(SENSE_SEPARATOR) for text in cells)
        limits.check_glossary(senses := senses + len(part.rows), examples, file)
        sheet = sheets.setdefault(part.worksheet, part)
        sheet.rows |= part.rows
        sheet.columns = list(dict.fromkeys([*sheet.columns, *part.columns]))
        limits.check_cells(len(sheet.columns), 0, 0, file)
    return sheets.values()


def entries_in(sheet: Sheet, request: Request) -> Iterator[tuple[str, str, str, Entry]]:
    """Each row's place, word, sense and entry."""
    rows = {}
    for line, row in sheet.rows.items():
        word, sense = unicodedata.normalize("NFC", cell(row, "word")), cell(row, "sense")
        where = place(request.file, line, sheet.worksheet)
        if not word or sense in ("", UNSURE):
            raise InputError(f"{where}: fill in both a word and a sense.")
        rows[line] = where, word, " ".join(sense.split())
    examples, definitions = located_examples(sheet, request), texts_under(sheet, DEFINITION_COLUMNS)
    for line, (where, word, sense) in rows.items():
        definition = " ".join(definitions[line].split())
        yield where, word, sense, Entry(definition, tuple(examples[line]))


def texts_under(sheet: Sheet, names: tuple[str, ...]) -> dict[int, str]:
    """By line, the cell in the first of these columns that the sheet has."""
    column = column_among(sheet.columns, names)
    texts = {line: typed_cell(row, column) for line, row in sheet.rows.items()}
    return {line: "" if text in MISSING else text for line, text in texts.items()}


def column_among(columns: Collection[str], names: tuple[str, ...]) -> str:
    return next((one for name in names for one in columns if one.strip().lower() == name), "")


def located_examples(sheet: Sheet, request: Request) -> defaultdict[int, list[Instance]]:
    """By line. A word is found in its example as it is in any table's text."""
    layers: defaultdict[int, dict[int, Row]] = defaultdict(dict)  # first examples, second ones…
    for line, typed in texts_under(sheet, EXAMPLE_COLUMNS).items():
        texts = map(str.strip, typed.split(SENSE_SEPARATOR))
        for number, text in enumerate(filter(None, texts)):
            layers[number][line] = {"word": cell(sheet.rows[line], "word"), "text": text}
    examples = defaultdict(list)
    for number, rows in layers.items():
        layer = Sheet(rows, ["word", "text"], worksheet=sheet.worksheet)
        try:
            for example in read_instances(layer, request, quiet=True):
                examples[example.line].append(example)
        except InputError as error:
            raise InputError(f"In example {number + 1} of these senses:\n{error}") from None
    return examples


def describe_slip(instance: Instance, sense: str, listed: dict[str, str]) -> str:
    close = get_close_matches(fold(sense), listed, n=1)
    hint = f"Its senses are {some([*listed.values()])}." if listed else "The word is not listed."
    hint = f"Did you mean {listed[close[0]]!r}?" if close else hint
    return f"{instance.place}: {sense!r} is no sense of {instance.word!r}. {hint}"
