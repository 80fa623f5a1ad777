"""Joins the instances of several files, and the spellings of their words and senses."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from fastwsd.data.cells import cells_of
from fastwsd.data.instance import Instance, fold, is_output, plain_id, uncapitalise
from fastwsd.data.labels import comparable, notes, without_predictions
from fastwsd.data.options import OFFSET_COLUMNS
from fastwsd.errors import InputError, some

logger = logging.getLogger(__name__)

FROM_THE_FIRST = {"sense", "given_sense", *OFFSET_COLUMNS}


class Merger:
    """Makes one row of the rows that several files share, and accounts for what it did.

    Two rows are one if they have the same word, text and target, and no different ids. A file's
    own repeats stay apart: its nth goes with another file's nth.
    """

    def __init__(self) -> None:
        self.rows: Counter[str] = Counter()
        self.labels: Counter[str] = Counter()
        self.joined = self.joined_by_id = 0
        self.conflicts: list[str] = []
        self.moved_notes: list[str] = []
        self.twins: list[str] = []

    def merge(self, equal: list[tuple[int, Instance]]) -> list[Instance | None]:
        """Of rows with one text and their files' numbers: the joined rows, None where one went."""
        merged: list[Instance | None] = []
        places: defaultdict[str | None, list[int]] = defaultdict(list)  # by id; None for any
        taken: set[tuple[int, int]] = set()
        searched: Counter[tuple[int, str | None]] = Counter()
        for file, new in equal:
            self.rows[new.file] += 1
            self.labels[new.file] += bool(new.senses)
            found = None
            for name in (plain_id(new.id), "") if new.id and len(equal) > 1 else (None,):
                while found is None and searched[file, name] < len(places[name]):
                    place = places[name][searched[file, name]]
                    searched[file, name] += 1
                    found = None if (file, place) in taken else place
            taken.add((file, len(merged) if found is None else found))
            if found is not None and (old := merged[found]):
                merged[found] = self._join(old, new)
            elif len(equal) > 1:
                if file != equal[0][0] and new.id and new.row and equal[0][1].id:
                    self.twins.append(f"{name_of(new)} and {name_of(equal[0][1])}")
                for name in None, plain_id(new.id):
                    places[name].append(len(merged))
            merged.append(new if found is None else None)
        return merged

    def _join(self, old: Instance, new: Instance) -> Instance:
        """The first file's row, with the label and the notes that the second adds."""
        self.joined += 1
        self.joined_by_id += bool(old.id and new.id)
        if old.senses and new.senses and label(old) != label(new):
            self.conflicts.append(f"{describe(old)}, but {describe(new)}")
        if new.given_sense and not old.senses:
            old = old.relabel(new.given_sense)
        if old.id == new.id and old.pos == new.pos and same_other_cells(old.row, new.row):
            return old
        cells, own_notes = cells_of(old), notes(old.row)
        other = without_predictions(new.row) if is_output(new.row) or is_output(cells) else new.row
        added = {
            n: other[n] for n in other if n not in FROM_THE_FIRST and not comparable(cells.get(n))
        }
        for name, note in notes(new.row).items():
            if comparable(own_notes.get(name, note)) != comparable(note):
                added[column := column_for(note, name, cells | added)] = note
                self.moved_notes.append(f"{name!r} in {new.place}, as {column!r}")
        if (new.id and not old.id) or (new.pos and not old.pos):
            old = replace(old, id=old.id or new.id, pos=old.pos or new.pos)
        if not added:
            return old
        return replace(old, row=cells | added, row_target=(old.text, old.start, old.end))

    def report(self, same_ids: list[str]) -> None:
        """`same_ids` names the pairs of rows that have one id and word, but were not joined."""
        check_agreement(self.conflicts)
        if same_ids and self.joined_by_id:  # Then the files do not merely both count from 1.
            raise InputError(
                "Rows with one id have different texts or targets, so they cannot be joined. Make "
                "the texts agree or, if they are different rows, the ids differ:\n"
                + some(same_ids, "\n")
            )
        for file in filter(None, self.rows):
            logger.info(f"Read {file}. Rows: {self.rows[file]:,}. Labels: {self.labels[file]:,}.")
        logger.info(f"Rows joined with the same row of another file: {self.joined:,}.")
        for cause, cases in [
            ("Not joined, as their texts differ although their ids are the same", same_ids),
            ("Not joined, as their ids differ (to join by text, drop a column id)", self.twins),
            ("Kept in a further column, as the first file has another note", self.moved_notes),
        ]:
            if cases:
                logger.warning(f"{cause}: {some(cases, '; ')}.")


def column_for(note: Any, name: str, row: Mapping[str, Any]) -> str:
    """The first of ``NAME 2``, ``NAME 3``… that is empty, or has the note from an earlier join."""
    columns = (f"{name} {number}" for number in count(2))
    return next(one for one in columns if comparable(row.get(one)) in ("", comparable(note)))


def same_other_cells(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether `new` has nothing to add but its label, as is usual. This is quick to see."""
    return all(
        name in FROM_THE_FIRST or (type(value) is type(old.get(name)) is str and value == old[name])
        for name, value in new.items()
    )


def merge(files: list[list[Instance]]) -> list[Instance]:
    """The rows of all the files, with those that they share joined."""
    if len(files) == 1:
        return files[0]
    rows = [(number, instance) for number, instances in enumerate(files) for instance in instances]
    by_text = defaultdict(list)
    for place, (_, instance) in enumerate(rows):
        by_text[instance.identity[1:]].append(place)
    merger = Merger()
    merged: dict[int, Instance | None] = {}
    for places in by_text.values():
        merged.update(zip(places, merger.merge([rows[place] for place in places]), strict=True))
    by_id: dict[tuple[str, str], tuple[int, Instance]] = {}
    same_ids = []
    for place, (file, one) in enumerate(rows):
        if one.id and merged[place] is one:
            first_file, first = by_id.setdefault((one.id, fold(one.word)), (file, one))
            if first_file != file:
                same_ids.append(f"{name_of(one)} and {first.place}")
    merger.report(same_ids)
    return [joined for place in range(len(rows)) if (joined := merged[place])]


def check_agreement(conflicts: list[str]) -> None:
    if conflicts:
        raise InputError(
            "The same row has different labels. Make them agree, or clear one:\n"
            + some(conflicts, "\n")
        )


def label(instance: Instance) -> frozenset[str]:
    return frozenset(map(fold, instance.senses))


def name_of(instance: Instance) -> str:
    return instance.place + (f" (id {instance.id})" if instance.id and instance.line else "")


def describe(instance: Instance) -> str:
    return f"{name_of(instance)} has {instance.given_sense!r}"


def unify_spellings(instances: list[Instance]) -> list[Instance]:
    """Give the words, and each word's senses, that differ only by case their commonest spelling.

    Abbreviations stay apart from ordinary words (``US``, ``us``), and a corpus's tags as they are.
    """
    typed = [instance for instance in instances if instance.row]
    # BANK is no abbreviation if the texts never have it in capitals.
    as_written = {i.word for i in typed if not i.word.isupper() or i.target[:2].isupper()}
    words = commonest(
        ((uncapitalise(i.word) if i.word in as_written else i.word.lower(),), i.word) for i in typed
    )
    word_of = {spelling: word for (_, spelling), word in words.items()}
    senses = commonest(((word_of[i.word], fold(s)), s) for i in typed for s in i.senses)

    def unify(instance: Instance) -> Instance:
        word = word_of[instance.word]
        spelt = tuple(dict.fromkeys(senses[(word, fold(s)), s] for s in instance.senses))
        unchanged = (word, spelt) == (instance.word, instance.senses)
        return instance if unchanged else replace(instance, word=word, senses=spelt)

    return [unify(instance) if instance.row else instance for instance in instances]


Spelling = tuple[tuple[str, ...], str]  # what all the spellings of a name share, and one of them


def commonest(spellings: Iterable[Spelling]) -> dict[Spelling, str]:
    counts = Counter(spellings)
    groups = defaultdict(list)
    for (group, spelling), _ in counts.most_common():
        groups[group].append(spelling)
    for first, *others in groups.values():
        if others:
            logger.warning(f"Read {some(others, show=repr)} as {first!r}.")
    return {(group, spelling): groups[group][0] for group, spelling in counts}
