"""Joins the instances of several files, and the spellings of their words and senses."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from fastwsd.corpora.instance import SENSE_SEPARATOR, UNSURE, Instance
from fastwsd.corpora.sheets import PREDICTION_COLUMNS, as_text
from fastwsd.corpora.tables import fold, some, uncapitalise
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)


def merge(files: list[list[Instance]]) -> list[Instance]:
    """Make one row of the rows that several files share. A file's own repeats stay apart."""
    if len(files) == 1:
        return files[0]
    # Most ids occur once, and then the costlier comparison of texts is needless.
    id_counts = Counter(instance.id for instances in files for instance in instances)
    merged: dict[tuple[object, int], Instance] = {}
    conflicts = []
    for instances in files:
        repeats: Counter[object] = Counter()
        for new in instances:
            identity = new.identity if id_counts[new.id] > 1 else new.id
            repeats[identity] += 1
            old = merged.setdefault((identity, repeats[identity]), new)
            if old is new:
                continue
            if old.senses and new.senses and label(old) != label(new):
                conflicts.append(f"{describe(old)}, but {describe(new)}")
            merged[identity, repeats[identity]] = join(old, new)
    if conflicts:
        raise InputError(
            "The same row has different labels. Make them agree, or clear one:\n"
            + some(conflicts, "\n")
        )
    return list(merged.values())


def label(instance: Instance) -> frozenset[str]:
    return frozenset(map(fold, instance.senses))


def describe(instance: Instance) -> str:
    name = f" (id {instance.id})" if instance.id else ""
    return f"{instance.place}{name} has {SENSE_SEPARATOR.join(instance.senses)!r}"


def join(old: Instance, new: Instance) -> Instance:
    """The first file's row, with the label and the notes that the second adds."""
    if not old.senses and (new.senses or new.unsure):
        old = old.relabel(SENSE_SEPARATOR.join(new.senses) or UNSURE)
    cells = old.cells()
    settled = {"sense", "start", "end", *(PREDICTION_COLUMNS if "predicted" in new.row else ())}
    notes = {
        name: value
        for name, value in new.row.items()
        if name not in settled and not as_text(cells.get(name))
    }
    return replace(old, row=cells | notes) if notes else old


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
