"""Reads gold senses and answers from keys, tables or instances, and pairs them up."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fastwsd.data.cells import cells_of
from fastwsd.data.formats.base import Source
from fastwsd.data.formats.key import KeyLine, finder, is_key, key_field, read_key
from fastwsd.data.formats.registry import CORPORA, TABLE_SUFFIXES, format_of
from fastwsd.data.instance import Instance, Prediction, fold, place, split_senses
from fastwsd.data.labels import given_senses, with_stated_labels, without_artefacts
from fastwsd.data.options import ReadOptions
from fastwsd.data.parts import open_source
from fastwsd.data.reading import is_path, read_source
from fastwsd.data.rows import instances_in_parts, read_instances
from fastwsd.data.sheets import Kind, MissingColumnError, Request, Row, Sheet, cell
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

Rules = Literal["senseval", "all-words"]


@dataclass(slots=True)
class Entry:
    """What a key line or a table row says of one instance."""

    word: str
    id: str
    senses: tuple[str, ...]
    place: str
    pos: str = ""
    weights: tuple[float, ...] = ()  # Empty where the senses weigh alike.
    given: bool = False  # An output's copy of a label, which is no answer.


class Side(NamedTuple):
    """The gold or the answers. A table also keeps its rows, to be matched by text if need be."""

    entries: list[Entry]
    name: str
    rows: "AnswerTable | list[Instance] | None" = None


def pair_up(
    gold: Any, answers: Any, rules: Rules | None, options: ReadOptions
) -> tuple[list[tuple[Entry, Entry | None]], Rules]:
    """Each labelled gold instance with its answer, and the rules that apply."""
    gold_source, answer_source = load(gold, options), load(answers, options)
    rules = rules or guess_rules(gold_source, answer_source)
    truth = as_side(gold_source, name_of(gold, "The gold"), rules, is_gold=True)
    if isinstance(answer_source, Aligned):
        found = aligned_entries(answer_source, truth)
    else:
        replies = as_side(answer_source, name_of(answers, "The answers"), rules, is_gold=False)
        found = match(truth, replies, rules)
    pairs = [(entry, found.get(index)) for index, entry in enumerate(truth.entries) if entry.senses]
    scored = [(entry, answer) for entry, answer in pairs if not (answer and answer.given)]
    if not scored:
        cause = "labels only rows whose labels were given" if pairs else "holds no senses"
        raise InputError(f"{truth.name} {cause}. Name the right senses first, then the answers.")
    if len(scored) < len(pairs):
        logger.info(f"Left out {len(pairs) - len(scored):,} rows whose labels were given.")
    if truth.rows is not None or not isinstance(answer_source, Key):
        for entry in (entry for pair in scored for entry in pair if entry):
            entry.senses = tuple(key_field(fold(sense)) for sense in entry.senses)
    return scored, rules


class Key(NamedTuple):
    lines: list[KeyLine]


class Aligned(NamedTuple):
    """Answers in the order of the gold instances."""

    answers: Sequence[Prediction | str | None]


class AnswerTable(NamedTuple):
    sheets: list[Sheet]


Loaded = Key | Aligned | AnswerTable | list[Instance]


def load(source: Any, options: ReadOptions) -> Loaded:
    if not is_path(source):
        if hasattr(source, "columns") or not hasattr(source, "__len__"):
            return read_source(source, options)
        is_aligned = all(item is None or isinstance(item, str | Prediction) for item in source)
        return Aligned(list(source)) if is_aligned else read_source(source, options)
    request = Request(str(source), ("sense",), options, kinds=(Kind.TABLE, *CORPORA))
    with open_source(source, request) as file:
        if not is_key(source):
            try:
                return read_answers(file)
            except MissingColumnError:
                if file.suffix in TABLE_SUFFIXES:
                    raise
        return Key(list(read_key(file)))


def read_answers(file: Source) -> AnswerTable | list[Instance]:
    parts = list(format_of(file).read(file))
    if sheets := [part for part in parts if isinstance(part, Sheet)]:
        return AnswerTable(sheets)
    return list(instances_in_parts(parts, file.request))


def name_of(source: Any, otherwise: str) -> str:
    return str(source) if is_path(source) else otherwise


def guess_rules(gold: Loaded, answers: Loaded) -> Rules:
    """An all-words key has lines of two fields, or WordNet sense keys where ids would stand."""
    lines = next((source.lines for source in (gold, answers) if isinstance(source, Key)), [])
    rows = [fields for _, fields in lines]
    short = sum(len(fields) == 2 or "%" in "".join(fields[1:2]) for fields in rows)
    distinct = len({fields[0] for fields in rows}) == len(rows)
    return "all-words" if short and (distinct or 2 * short > len(rows)) else "senseval"


def as_side(source: Loaded, name: str, rules: Rules, *, is_gold: bool) -> Side:
    if isinstance(source, Aligned):
        raise InputError("The gold must be a file, a frame or instances with their senses.")
    if isinstance(source, Key):
        return Side(key_entries(source, name, rules, is_gold), name)
    if isinstance(source, AnswerTable):
        entries = []
        for sheet in source.sheets:
            rows = (
                with_stated_labels(sheet, name) if is_gold else without_artefacts(sheet, "sense")[0]
            )
            entries += [row_entry(rows[n], place(name, n, sheet.worksheet), is_gold) for n in rows]
        return Side(entries, name, source)
    entries = [
        row_entry(cells_of(i), i.place, is_gold)
        if "given_sense" in i.row
        else Entry(i.word, i.id, i.senses, i.place, i.pos)
        for i in source
    ]
    return Side(entries, name, source)


def row_entry(row: Row, where: str, is_gold: bool) -> Entry:
    senses = given_senses(row if is_gold else {"sense": row.get("sense")})
    given = (
        bool(given_senses(row)) if "given_sense" in row else cell(row, "source").lower() == "given"
    )
    return Entry(cell(row, "word"), cell(row, "id"), senses, where, cell(row, "pos"), given=given)


def key_entries(key: Key, name: str, rules: Rules, is_gold: bool) -> list[Entry]:
    entries: dict[tuple[str, str], Entry] = {}
    senses: dict[str, list[str]] = defaultdict(list)
    for line, fields in key.lines:
        where = place(name, line)
        fields = ["", *fields] if rules == "all-words" else fields
        if len(fields) < 2 + is_gold:
            layout = "id sense…" if rules == "all-words" else "item id sense…"
            raise InputError(f"{where}: expected '{layout}'. Is the file cut short?")
        entry = Entry(fields[0], fields[1], tuple(fields[2:]), where)
        if rules == "senseval" and not is_gold:
            entry.senses, entry.weights = split_weights(entry.senses, where)
        entries.setdefault((entry.word, entry.id), entry)
        if rules == "all-words":  # Senseval counts an instance's first line only.
            senses[entry.id] += entry.senses
    for instance, all_lines in senses.items():
        entries["", instance].senses = tuple(dict.fromkeys(all_lines))
    return list(entries.values())


def split_weights(tags: tuple[str, ...], where: str) -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The senses and weights of ``a/0.3 b/0.2``. If any lacks a weight, none has one."""
    senses, weights = [], []
    for tag in tags:
        sense, _, number = tag.rpartition("/")
        try:
            weights.append(float(number if sense else ""))
        except ValueError:
            sense = tag
        senses.append(sense)
    if not all(0 <= weight < math.inf for weight in weights):
        raise InputError(f"{where}: a weight must be a finite number, and not negative.")
    return tuple(senses), tuple(weights) if len(weights) == len(senses) else ()


def aligned_entries(aligned: Aligned, gold: Side) -> dict[int, Entry]:
    if len(aligned.answers) != len(gold.entries):
        raise InputError(f"Got {len(aligned.answers)} answers for {len(gold.entries)} instances.")
    return {
        index: Entry("", "", split_senses(answer.sense), "", given=answer.source == "given")
        if isinstance(answer, Prediction)
        else Entry("", "", split_senses(answer or ""), "")
        for index, answer in enumerate(aligned.answers)
    }


def match(gold: Side, answers: Side, rules: Rules) -> dict[int, Entry]:
    """The answer to each gold entry that has one: by word and id or, failing ids, by text."""
    sides = (gold, answers)
    by_word = rules == "senseval" and all(entry.word for s in sides for entry in s.entries)
    if all(s.rows is not None for s in sides) and not all(has_ids(s, by_word) for s in sides):
        wanted, offered = map(text_addresses, sides)
    else:
        wanted, offered = (
            [
                (e.word if by_word else "", e.id or str(number))
                for number, e in enumerate(side.entries, 1)
            ]
            for side in sides
        )
    find = finder(wanted)
    found: dict[int, Entry] = {}
    for address, answer in zip(offered, answers.entries, strict=True):
        if (index := find(*address)) is not None:
            found.setdefault(index, answer)
    if offered and not found and any(entry.senses for entry in gold.entries):
        raise InputError(
            f"{answers.name} and {gold.name} have no instance in common: they begin with "
            f"{' '.join(offered[0])!r:.80} and {' '.join(wanted[0])!r:.80}. Check the two names."
        )
    return found


def has_ids(side: Side, by_word: bool) -> bool:
    ids = {(entry.word if by_word else "", entry.id) for entry in side.entries if entry.id}
    return len(ids) == len(side.entries)


def text_addresses(side: Side) -> list[tuple[str, str]]:
    """Each row's word and marked text, numbered where a table repeats it."""
    instances = side.rows or []
    if isinstance(instances, AnswerTable):
        if not all({"word", "text"} <= {*sheet.columns} for sheet in instances.sheets):
            raise InputError(
                f"{side.name} cannot be matched by row. Give both tables a column id with "
                "distinct values, or the columns word and text."
            )
        instances = [
            i for s in instances.sheets for i in read_instances(s, Request(side.name), quiet=True)
        ]
    repeats: Counter[tuple[str, ...]] = Counter()
    addresses = []
    for instance in instances:
        _, word, before, target, after = identity = ("", *instance.identity[1:])
        repeats[identity] += 1
        addresses.append((word, f"{before} [[{target}]] {after} {repeats[identity]}"))
    return addresses
