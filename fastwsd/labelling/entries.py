"""What the report says of each word, as plain data for its script."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fastwsd.data.instance import (
    PREDICTED_SOURCES,
    SENSE_SEPARATOR,
    Instance,
    fold,
    is_output,
    split_senses,
)
from fastwsd.data.labels import FAR_FLAG
from fastwsd.data.sheets import cell
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.disambiguator.results import FLAG_COLUMN, Results
from fastwsd.disambiguator.suggesting import make_query_strategies
from fastwsd.errors import some
from fastwsd.graph.neighbors import kneighbors
from fastwsd.graph.threads import thread_count
from fastwsd.labelling.comparing import compare_results
from fastwsd.labelling.excerpts import excerpt, origin
from fastwsd.labelling.fitting import fit_and_encode
from fastwsd.labelling.layout import lay_out
from fastwsd.methods.examples import Floats
from fastwsd.methods.selection import QueryStrategy

REACH = 300  # characters of a passage kept on either side of the target
NEIGHBORS = 3
# Below the bar for the flag in a table: this list is ranked, and is read from the top.
LEAST_ALTERNATIVE = 0.5


class RowSense(NamedTuple):
    """What is said of a row."""

    senses: tuple[str, ...] = ()
    source: str = "none"
    score: float | None = None
    guess: str = ""  # also where the row was left without a sense
    far: bool = False
    alternative: str = ""  # the sense that the other labels would give a labelled row
    alternative_score: float = 0  # the alternative's probability
    is_stale: bool = False  # The table's prediction is not what its labels now give.


def describe_words(
    instances: Sequence[Instance], wsd: Disambiguator, groups: Sequence[str] | None
) -> list[dict[str, Any]]:
    """An entry for each word, in alphabetical order, or by how much the `groups` differ."""
    (results, _, vectors), glossary = fit_and_encode(wsd, instances), wsd.glossary
    shares = defaultdict(list)
    if groups:  # Without labels, `fit` says what is missing.
        for share in compare_results(results or wsd.fit(instances).results_, groups).to_rows():
            shares[share.pop("word")].append(share)
    labels = Counter((i.word, sense) for i in instances for sense in i.senses)
    entries = []
    for rows, strategy in make_query_strategies(instances, vectors, thread_count(wsd.n_jobs)):
        word = instances[rows[0]].word
        entry = describe_word(
            [instances[row] for row in rows],
            [sense_of_row(instances[row], row, results, labels) for row in rows],
            strategy,
            glossary.senses_of(word) if glossary else {},
            results.senses.get(word, ()) if results else (),
        )
        accuracy = results.words[word].describe_accuracy() if results else "no labels"
        entries.append({"word": word, "accuracy": accuracy, "shares": shares.get(word, [])} | entry)
    ranks = {word: rank for rank, word in enumerate(shares)}
    return sorted(entries, key=lambda one: (ranks.get(one["word"], len(ranks)), fold(one["word"])))


def sense_of_row(
    instance: Instance, row: int, results: Results | None, labels: Counter[tuple[str, str]]
) -> RowSense:
    """The row's label, else the prediction in its table, else a new one."""
    if instance.senses and results:
        fewest = min(labels[instance.word, sense] for sense in instance.senses)
        return given(instance.senses, results.guesses[row], float(results.scores[row]), fewest)
    new = RowSense()
    if results:
        sense, guess, score, source = results.predictions[row]
        new = RowSense(split_senses(sense), source, score, guess, bool(results.far[row]))
    cells = instance.row
    guess = cell(cells, "predicted") or cell(cells, "best_guess")
    if not guess or not is_output(cells) or cell(cells, "source") == "given":  # a cleared label
        return new
    return RowSense(
        (guess,) if split_senses(cell(cells, "sense")) else (),
        cell(cells, "source") if cell(cells, "source") in PREDICTED_SOURCES else "propagated",
        as_score(cell(cells, "score")),
        guess,
        cell(cells, FLAG_COLUMN) == FAR_FLAG if FLAG_COLUMN in cells else new.far,
        is_stale=bool(new.guess) and fold(new.guess) != fold(guess),
    )


def given(senses: tuple[str, ...], guess: str, chance: float, fewest_labels: int) -> RowSense:
    """A label, and the held-out guess. A sense's only label cannot be found without itself."""
    if fewest_labels > 1 and chance > LEAST_ALTERNATIVE and guess not in senses:
        return RowSense(senses, "given", alternative=guess, alternative_score=chance)
    return RowSense(senses, "given")


def as_score(text: str) -> float | None:
    """A probability, also as a spreadsheet saved it with a decimal comma."""
    try:
        score = float(text.replace(",", "."))
    except ValueError:
        return None
    return score if 0 <= score <= 1 else None


def describe_word(
    instances: list[Instance],
    verdicts: list[RowSense],
    strategy: QueryStrategy,
    definitions: Mapping[str, str],
    learnt: Sequence[str],
) -> dict[str, Any]:
    first_senses = [verdict.senses[0] if verdict.senses else "" for verdict in verdicts]
    counts = Counter(first_senses)
    names = sorted({*counts, *definitions}, key=lambda name: (not name, -counts[name], name))
    entry = describe_senses(verdicts, names, definitions, strategy.features)
    passages = describe_passages(instances, strategy.features)
    neighbors = labelled_neighbors(instances, verdicts, strategy.vectors)
    parts = zip(passages, entry["rows"], neighbors, strict=True)
    rows = [passage | sense | {"neighbours": nearest} for passage, sense, nearest in parts]
    return entry | {"notes": notes(verdicts, definitions, learnt), "rows": rows}


def describe_passages(instances: list[Instance], features: Floats) -> list[dict[str, Any]]:
    """What no label changes of each row."""
    points, rows = lay_out(features).astype(float).round(4).tolist(), []
    for instance, (x, y) in zip(instances, points, strict=True):
        row = dict(zip(("before", "target", "after"), excerpt(instance, REACH), strict=True))
        optional = {"id": instance.id, "place": origin(instance)}
        rows.append(
            row | {"x": x, "y": y} | {name: text for name, text in optional.items() if text}
        )
    return rows


def describe_senses(
    verdicts: list[RowSense], names: list[str], definitions: Mapping[str, str], features: Floats
) -> dict[str, Any]:
    """The senses in the order of `names`, and what each row has to do with them."""
    places = {name: number for number, name in enumerate(names)}
    numbers = [places[verdict.senses[0] if verdict.senses else ""] for verdict in verdicts]
    members = np.eye(len(names), dtype=np.float32)[numbers]
    typicality = np.where(members > 0, features @ (members.T @ features).T, -np.inf)
    typical = [int(column.argmax()) if column.max() > -np.inf else None for column in typicality.T]
    senses = [
        {"name": name, "definition": definitions.get(name, ""), "typical": row}
        for name, row in zip(names, typical, strict=True)
    ]
    return {
        "senses": senses,
        "rows": list(map(cache(describe_verdict), verdicts, numbers, strict=True)),
    }


def describe_verdict(verdict: RowSense, sense: int) -> dict[str, Any]:
    answer = SENSE_SEPARATOR.join(verdict.senses)
    row = {"sense": sense, "answer": answer, "score": verdict.score, "source": verdict.source}
    if verdict.guess and not answer:
        row["guess"] = verdict.guess
    if verdict.far:
        row["far"] = True
    if verdict.alternative:
        row["alternative"] = verdict.alternative
        row["alternative_score"] = round(verdict.alternative_score, 2)
    return row


def labelled_neighbors(
    instances: list[Instance], verdicts: list[RowSense], vectors: Floats
) -> list[list[tuple[int, float]]]:
    """Each row's nearest labelled rows and their cosines. One has the row's guess, if any has."""
    labelled = np.flatnonzero([bool(instance.senses) for instance in instances])

    def nearest(among: Any, rows: Any, count: int) -> list[list[tuple[int, float]]]:
        distances, indices = kneighbors(vectors[among], count, queries=vectors[rows])
        found = zip(among[indices].tolist(), (1 - distances).round(2).tolist(), strict=True)
        return [list(zip(*pair, strict=True)) for pair in found]

    if not len(labelled):
        return [[] for _ in instances]
    neighbors = [
        [neighbor for neighbor in found if neighbor[0] != row][:NEIGHBORS]
        for row, found in enumerate(nearest(labelled, ..., min(NEIGHBORS + 1, len(labelled))))
    ]
    unexplained = defaultdict(list)
    for row, verdict in enumerate(verdicts):
        guess = verdict.guess or verdict.alternative
        if guess and all(guess not in instances[other].senses for other, _ in neighbors[row]):
            unexplained[guess].append(row)
    for guess, rows in unexplained.items():
        if len(among := labelled[[guess in instances[other].senses for other in labelled]]):
            for row, found in zip(rows, nearest(among, rows, 1), strict=True):
                neighbors[row] += found
    return neighbors


def notes(
    verdicts: list[RowSense], definitions: Mapping[str, str], learnt: Sequence[str]
) -> list[str]:
    said = []
    if not learnt and any(verdict.guess for verdict in verdicts):
        said.append("To see the labels behind these predictions, name their table too.")
    elif not learnt:
        said.append("No row is labelled yet. Groups on the map hint at the senses.")
    elif len(learnt) == 1:
        said.append("Only one sense is labelled, so every row gets it. Label the others too.")
    if learnt and (missing := [sense for sense in definitions if sense not in learnt]):
        said.append(
            f"No row can get these senses until one is labelled or defined: {some(missing)}."
        )
    if stale := sum(verdict.is_stale for verdict in verdicts):
        said.append(
            f"The table's predictions are shown. Its labels, with this report's model and method, "
            f"would change {stale:,} of them: run propagate again to update it."
        )
    return said
