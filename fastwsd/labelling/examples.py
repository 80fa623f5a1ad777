"""Chooses the sentences that would illustrate each sense best in a dictionary."""

import re
from collections import defaultdict
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from rich.cells import cell_len

from fastwsd.data.instance import Instance
from fastwsd.data.sheets import Row
from fastwsd.data.tabular import Summary
from fastwsd.data.words.passages import FINAL_STOP, cut_sentence
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.disambiguator.sense_space import in_sense_space
from fastwsd.errors import InputError
from fastwsd.labelling.excerpts import origin
from fastwsd.labelling.fitting import read_for
from fastwsd.methods.clustering import by_typicality, diverse
from fastwsd.methods.examples import Floats

CANDIDATES = 2000  # of a sense: its most typical rows
SHORTEST, LONGEST = 45, 140  # a readable sentence, in a terminal's cells
# What a flaw costs, where the most typical row has a merit of 1 and the least typical 0.
NOT_WHOLE, PER_DOUBLING, PER_CLUTTER, PER_DOUBT = 1.5, 2.0, 0.15, 2.0
CLUTTER = re.compile(r"[^\w\s,.!?'’\"“”«»，。！？、\u0300-\u036f\u0591-\u0df3-]+|\d+|_|--")
PAIRS = (("(", ")"), ("[", "]"), ("“", "”"), ("«", "»"))


class GoodExamples(Summary):
    """A row for each sentence, with each sense's best first."""

    COLUMNS = ("word", "sense", "rank", "example", "source", "score", "id", "place")


def good_examples(
    instances: Any,
    wsd: Disambiguator | None = None,
    *,
    n: int = 5,
    senses: Any = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> GoodExamples:
    """The best sentences of each sense: typical, whole, of readable length and unlike each other.

    Parameters
    ----------
    instances
        Whatever `fastwsd.read` takes, with some labels unless there is a glossary.
    wsd : Disambiguator, optional
        Its encoder and method are used. It need not be fitted, and is left as it is.
    n : int
        The most sentences of one sense.
    senses : optional
        A glossary, as for `Disambiguator`.
    encoding, columns
        As for `fastwsd.read`.

    Returns
    -------
    GoodExamples
        Has ``to_rows()``, ``to_frame()`` and ``write(path)``.

    Examples
    --------
    >>> [row["sense"] for row in good_examples("examples/senses.csv", n=1).to_rows()][:2]
    ['money', 'river']
    """
    if not isinstance(n, Integral) or not 1 <= n <= CANDIDATES:
        raise InputError(f"Ask for a whole number of examples from 1 to {CANDIDATES}, not {n!r}.")
    wsd, instances = read_for(wsd, instances, senses, encoding, columns)
    results = wsd.fit(instances).results_
    points = in_sense_space(results.vectors, wsd.encoder_.settings)
    by_sense = defaultdict(list)
    for row, (taught, found) in enumerate(zip(results.taught, results.predictions, strict=True)):
        if found.sense and len(taught.senses) < 2 and not taught.unsure:  # A clear case only
            by_sense[taught.word, found.sense].append(row)
    doubts = np.where(results.given, results.doubted, 1 - results.scores)
    table: list[Row] = []
    for (word, sense), rows in sorted(by_sense.items()):
        chosen = best_sentences(instances, points, doubts, rows, n)
        for rank, (row, sentence) in enumerate(chosen, 1):
            one, found = instances[row], results.predictions[row]
            cells = word, sense, rank, sentence, found.source, found.score, one.id, origin(one)
            table.append(dict(zip(GoodExamples.COLUMNS, cells, strict=True)))
    if not table:
        raise InputError("No row has a clear sense. Label some rows, or lower min_score.")
    return GoodExamples(table)


def best_sentences(
    instances: list[Instance], points: Floats, doubts: Floats, rows: list[int], count: int
) -> list[tuple[int, str]]:
    """Some of one sense's rows, each with its sentence, in which the target is marked."""
    ranked = by_typicality(points, np.array(rows))[:CANDIDATES].tolist()
    candidates: dict[str, tuple[float, int, str]] = {}  # Each sentence stands once.
    for place, row in enumerate(ranked):
        one = instances[row]
        before, target, after = cut_sentence(one.text, one.start, one.end)
        sentence = before + target + after
        merit = 1 - place / len(rows) - PER_DOUBT * doubts[row] - flaws(sentence)
        candidates.setdefault(sentence.casefold(), (merit, row, f"{before}[[{target}]]{after}"))
    kept = list(candidates.values())
    merits, own = np.array([one[0] for one in kept]), [one[1] for one in kept]
    return [kept[place][1:] for place in diverse(points[own], merits, count)]


def flaws(sentence: str) -> float:
    first = next(filter(str.isalnum, sentence), "")
    is_balanced = all(sentence.count(left) == sentence.count(right) for left, right in PAIRS)
    is_whole = is_balanced and sentence.count('"') % 2 == 0 and FINAL_STOP.search(sentence)
    length = cell_len(sentence)
    return (
        NOT_WHOLE * (not is_whole)
        + NOT_WHOLE * (first.islower() or sentence.isupper())
        + PER_DOUBLING * np.log2(max(1, SHORTEST / max(1, length), length / LONGEST))
        + PER_CLUTTER * len(CLUTTER.findall(sentence))
    )
