"""Groups each word's uses before its senses are known, and describes the groups."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from fastwsd._utils.files import StrPath
from fastwsd.data.clusters import cluster_name, with_cluster
from fastwsd.data.instance import Instance
from fastwsd.data.labels import CLUSTER
from fastwsd.data.output import write
from fastwsd.data.output_rows import for_labelling, to_rows
from fastwsd.data.sheets import Row
from fastwsd.data.tabular import Tabular, html_table
from fastwsd.data.terminal import printable
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.disambiguator.results import Results
from fastwsd.disambiguator.sense_index import rows_by_word
from fastwsd.disambiguator.sense_space import in_sense_space
from fastwsd.errors import InputError, some
from fastwsd.graph.groups import Indices
from fastwsd.graph.threads import thread_count
from fastwsd.labelling.excerpts import quote
from fastwsd.labelling.fitting import fit_and_encode, read_for
from fastwsd.labelling.keywords import keywords
from fastwsd.methods.clustering import by_typicality, cluster, most_typical
from fastwsd.methods.examples import Floats, rows_by_group

MOST_K = 100
TYPICAL_USES = 5
QUOTE_WIDTH = 96
# A cluster without labels is new if it is so much farther from them than its sense's nearest one.
NEW_SENSE_REMOTENESS = 1.1


class Cluster(NamedTuple):
    """Uses of one word that are alike.

    Attributes
    ----------
    name : str
        As in the column ``cluster``: ``bank#1`` is the largest of *bank*.
    rows : int array
        Its places among the instances, the most typical first.
    share : float
        Of the word's rows.
    keywords : list of str
        The context words that set it apart.
    typical : list of int
        The places of a few typical uses that differ from each other.
    sense : str or None
        The known sense that explains it; empty if none does; None if the word has no known sense.
    """

    name: str
    word: str
    rows: Indices
    share: float
    keywords: list[str]
    typical: list[int]
    sense: str | None = None

    def describe(self) -> str:
        known = {None: "", "": ", NEW: no known sense explains it"}
        return (
            f"{self.name} {self.share:.0%}, {len(self.rows):,} rows"
            f"{known.get(self.sense, f', known as {self.sense}')}: {', '.join(self.keywords)}"
        )


class Clusters(Tabular):
    """What `discover` found. A notebook shows its `summary`.

    Attributes
    ----------
    instances : list of Instance
        In their order, each with its ``row["cluster"]``.
    clusters : list of Cluster
        Word by word, the largest first.
    """

    def __init__(self, instances: Sequence[Instance], clusters: list[Cluster]) -> None:
        names = {row: one.name for one in clusters for row in one.rows.tolist()}
        self.instances = [with_cluster(one, names[row]) for row, one in enumerate(instances)]
        self.clusters = clusters

    def __repr__(self) -> str:
        return "\n".join(line for one in self.clusters for line in self.lines_of(one))

    def _repr_html_(self) -> str:
        return html_table(self.summary())

    def lines_of(self, one: Cluster) -> list[str]:
        """A cluster as a terminal shows it."""
        return [printable(one.describe()), *(f"    {text}" for text in self._quotes(one))]

    def _quotes(self, one: Cluster) -> list[str]:
        return [quote(self.instances[row], QUOTE_WIDTH) for row in one.typical]

    def summary(self) -> list[Row]:
        """A row for each cluster. ``pandas.DataFrame`` takes them as they are."""
        return [
            {CLUSTER: one.name, "word": one.word, "share": one.share, "rows": len(one.rows)}
            | ({} if one.sense is None else {"known_sense": one.sense, "is_new": not one.sense})
            | {"keywords": ", ".join(one.keywords)}
            | {f"use_{number}": text for number, text in enumerate(self._quotes(one), 1)}
            for one in self.clusters
        ]

    def to_rows(self) -> list[Row]:
        """Every row, with its ``cluster``."""
        return to_rows(self.instances)

    def write(self, path: StrPath | None = None, *, force: bool = False) -> None:
        """Write every row with its ``cluster``, as `fastwsd.write` does."""
        write(self.instances, path, force=force)

    def name(self, senses: Mapping[str, str]) -> list[Instance]:
        """Name clusters, as in ``{"bank#1": "money"}``. Two with one name are merged.

        Returns the typical uses that were shown of them, labelled. No other row becomes a label,
        and none that has an answer changes. Give them to `fit` beside the table, or write them.
        """
        listed = {one.name: one for one in self.clusters}
        if unknown := [name for name in senses if name not in listed]:
            raise InputError(f"There is no cluster {some(unknown)}. Choose from {some([*listed])}.")
        return [
            for_labelling(self.instances[row].relabel(sense))
            for name, sense in senses.items()
            for row in listed[name].typical
            if not self.instances[row].given_sense
        ]


def discover(
    instances: Any,
    wsd: Disambiguator | None = None,
    *,
    k: int | None = None,
    senses: Any = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Clusters:
    """Group each word's uses, with no labels and no count.

    Labels and a glossary do not change the clusters. They tell which ones no known sense explains.

    Parameters
    ----------
    instances
        Whatever `fastwsd.read` takes.
    wsd : Disambiguator, optional
        Its encoder is used. It need not be fitted, and is left as it is.
    k : int, optional
        The number of clusters of each word, up to 100. By default it is found, from 1 to 8.
    senses : optional
        A glossary, as for `Disambiguator`.
    encoding, columns
        As for `fastwsd.read`.

    Returns
    -------
    Clusters
        Has ``clusters``, ``summary()``, ``name(senses)``, ``to_frame()`` and ``write(path)``.

    Examples
    --------
    >>> [one.name for one in discover("examples/uses.csv", k=2).clusters][:2]
    ['bank#1', 'bank#2']
    """
    if k is not None and not (isinstance(k, Integral) and 1 <= k <= MOST_K):
        raise InputError(f"Ask for a whole number of clusters from 1 to {MOST_K}, not {k!r}.")
    wsd, instances = read_for(wsd, instances, senses, encoding, columns)
    results, encoder, vectors = fit_and_encode(wsd, instances)
    settings, clusters = encoder.settings, []
    for word, rows in rows_by_word(instances).items():
        points = in_sense_space(vectors if len(rows) == len(vectors) else vectors[rows], settings)
        numbers = cluster(points, k, thread_count(wsd.n_jobs))
        found = [
            one._replace(rows=rows[one.rows], typical=rows[one.typical].tolist())
            for one in describe_clusters([instances[row] for row in rows], points, numbers)
        ]
        clusters += explained(found, results) if results and word in results.senses else found
    return Clusters(instances, clusters)


def describe_clusters(uses: Sequence[Instance], points: Floats, numbers: Indices) -> list[Cluster]:
    """Of one word's `uses`. One whose number is negative is in no cluster."""
    word = uses[0].word
    members = {n - 1: by_typicality(points, rows) for n, rows in rows_by_group(numbers + 1) if n}
    return [
        Cluster(
            cluster_name(word, number),
            word,
            rows,
            len(rows) / len(uses),
            words,
            most_typical(points, rows, TYPICAL_USES),
        )
        for (number, rows), words in zip(
            members.items(), keywords(uses, [*members.values()]), strict=True
        )
    ]


def explained(clusters: list[Cluster], results: Results) -> list[Cluster]:
    """One word's clusters with their known senses. One that holds a label is never new."""
    senses, is_labelled, remoteness = [], [], []
    for one in clusters:
        labels = [results.taught[row].senses[0] for row in one.rows[results.given[one.rows]]]
        senses.append(Counter(labels or [results.guesses[r] for r in one.rows]).most_common()[0][0])
        is_labelled.append(bool(labels))
        remoteness.append(np.median(results.remoteness[one.rows]))
    found = []
    for one, sense, has_labels, own in zip(clusters, senses, is_labelled, remoteness, strict=True):
        nearest = min(far for far, other in zip(remoteness, senses, strict=True) if other == sense)
        is_new = not has_labels and own > NEW_SENSE_REMOTENESS * nearest
        found.append(one._replace(sense="" if is_new else sense))
    return found
