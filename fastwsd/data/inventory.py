"""The optional table of each word's senses, which catches typing slips."""

from dataclasses import replace
from difflib import get_close_matches
from functools import cache

from fastwsd._utils.files import StrPath
from fastwsd.data.instance import UNSURE, Instance, fold, place, uncapitalise
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.parts import read_sheets
from fastwsd.data.sheets import Request, cell
from fastwsd.errors import InputError, some

DEFINITION_COLUMNS = ("definition", "gloss", "description", "meaning")


class Inventory:
    """A table with the columns ``word`` and ``sense``, and optionally ``definition``."""

    def __init__(self, path: StrPath, options: ReadOptions = DEFAULTS) -> None:
        self.file = str(path)
        self._senses: dict[str, dict[str, str]] = {}
        seen = set()
        for sheet in read_sheets(path, Request(self.file, ("word", "sense"), options)):
            definitions = [name for name in sheet.columns if fold(name) in DEFINITION_COLUMNS]
            for line, row in sheet.rows.items():
                word, sense = cell(row, "word"), cell(row, "sense")
                if not word or sense in ("", UNSURE):
                    where = place(self.file, line, sheet.worksheet)
                    raise InputError(f"{where}: fill in both a word and a sense.")
                senses = self._senses.setdefault(uncapitalise(word), {})
                if (name := (uncapitalise(word), fold(sense))) not in seen:
                    seen.add(name)
                    senses[sense] = cell(row, definitions[0]) if definitions else ""
        self._folded = {fold(word): senses for word, senses in self._senses.items()}

    def senses_of(self, word: str) -> dict[str, str]:
        """The word's senses in the table's order, with their definitions; empty if unlisted."""
        return self._senses.get(uncapitalise(word)) or self._folded.get(fold(word), {})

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
                checked.append(
                    replace(instance, senses=tuple(listed[fold(s)] for s in instance.senses))
                )
        if slips:
            raise InputError(
                f"These labels are not in {self.file}. Correct them, or add them there:\n"
                + some(slips, "\n", lambda slip: describe_slip(*slip))
            )
        return checked


def describe_slip(instance: Instance, sense: str, listed: dict[str, str]) -> str:
    close = get_close_matches(fold(sense), listed, n=1)
    hint = f"Its senses are {some([*listed.values()])}." if listed else "The word is not listed."
    hint = f"Did you mean {listed[close[0]]!r}?" if close else hint
    return f"{instance.place}: {sense!r} is no sense of {instance.word!r}. {hint}"
