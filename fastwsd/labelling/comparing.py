"""How each word's senses differ between periods, genres or other groups of rows."""

import logging
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from fastwsd.data.cells import cells_of
from fastwsd.data.instance import WHOLE_FLOAT, Instance, fold
from fastwsd.data.sheets import Row, cell
from fastwsd.data.tabular import Summary
from fastwsd.disambiguator.model import Disambiguator
from fastwsd.disambiguator.results import Results
from fastwsd.disambiguator.sense_index import rows_by_word
from fastwsd.errors import InputError, some
from fastwsd.labelling.fitting import read_for
from fastwsd.methods.batches import one_blas_thread
from fastwsd.methods.examples import label_matrix
from fastwsd.methods.shares import estimate_shares

logger = logging.getLogger(__name__)

FOLDER = "folder"


class Comparison(Summary):
    """A row for each word, group and sense. The words whose senses differ most come first."""

    COLUMNS = ("word", "group", "sense", "share", "low", "high", "rows", "labels", "difference")

    @property
    def differences(self) -> dict[str, float]:
        """Each word's Cramér's V, less what sampling alone would give."""
        return {row["word"]: row["difference"] for row in self._rows}


def compare(
    instances: Any,
    by: str,
    wsd: Disambiguator | None = None,
    *,
    senses: Any = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Comparison:
    """Each sense's share in each group, with a 95% interval for sampling and the model's errors.

    Parameters
    ----------
    instances
        Whatever `fastwsd.read` takes, with some labels unless there is a glossary.
    by : str
        The column that holds each row's group. "folder" is that of the ``file`` that `find`
        recorded. A row whose cell is empty is learnt from, but not counted.
    wsd : Disambiguator, optional
        Its encoder is used. It need not be fitted, and is left as it is.
    senses : optional
        A glossary, as for `Disambiguator`.
    encoding, columns
        As for `fastwsd.read`.

    Returns
    -------
    Comparison
        Has ``differences``, ``to_rows()``, ``to_frame()`` and ``write(path)``.

    Examples
    --------
    >>> import fastwsd
    >>> uses = fastwsd.read("examples/senses.csv")
    >>> rows = [{**use.row, "year": 1990 + use.line % 2} for use in uses]
    >>> [*compare(rows, "year").to_rows()[0]][:6]
    ['word', 'group', 'sense', 'share', 'low', 'high']
    """
    wsd, instances = read_for(wsd, instances, senses, encoding, columns)
    groups = groups_of(instances, by)
    return compare_results(wsd.fit(instances).results_, groups)


def groups_of(instances: Sequence[Instance], by: str) -> list[str]:
    """Each row's group. Spellings that differ only by case are one."""
    names = [*dict.fromkeys(name for instance in instances for name in instance.row)]
    if column := by if by in names else next((n for n in names if fold(n) == fold(by)), ""):
        groups = [cell(instance.row, column) for instance in instances]
    elif by == FOLDER and "file" in names:
        groups = folders_of([cell(instance.row, "file") for instance in instances])
    else:
        listed = ", ".join(names or cells_of(instances[0]))
        raise InputError(f"There is no column {by!r} to compare by. The rows have {listed!r:.500}.")
    spellings: dict[str, str] = {"": ""}
    groups = [fold(one) if WHOLE_FLOAT.fullmatch(one) else one for one in groups]  # pandas' 1990.0
    groups = [spellings.setdefault(fold(group), group) for group in groups]
    if len(spellings) < 3:
        found = f"only {max(groups)!r}" if any(groups) else "nothing"
        raise InputError(f"{by!r} holds {found}, so there are no groups to compare.")
    if lacking := [one for one, group in zip(instances, groups, strict=True) if not group]:
        places = some(lacking, "; ", lambda one: one.place)
        logger.warning(f"These rows have no {by!r}, and are not counted: {places}.")
    return groups


def folders_of(files: list[str]) -> list[str]:
    """Without the start that all share, so that ``texts/1990`` is a year."""
    folders = {file: PureWindowsPath(file).parts[:-1] for file in {*files} - {""}}  # / and \\ alike
    levels = zip(*(parts[:-1] for parts in folders.values()), strict=False)
    shared = len([*takewhile(lambda names: len({*names}) == 1, levels)])
    return [file and ("/".join(folders[file][shared:]) or ".") for file in files]


def compare_results(results: Results, groups: Sequence[str]) -> Comparison:
    table: list[Row] = []
    for word, rows in rows_by_word(results.instances).items():
        names = sorted({groups[row] for row in rows} - {""}, key=in_natural_order)
        if not names or not (senses := results.senses.get(word)):
            continue
        places = {name: number for number, name in enumerate(names)}
        numbers = np.array([places.get(groups[row], -1) for row in rows])
        given = [[senses.index(sense) for sense in results.taught[row].senses] for row in rows]
        probabilities = results.calibrated_probabilities[rows, : len(senses)]
        with one_blas_thread():
            found = estimate_shares(probabilities, label_matrix(given, len(senses)), numbers)
        figures = np.stack(found[:3], axis=2).round(4).tolist()
        sizes, labels = (
            np.bincount(numbers + 1, weights)[1:].astype(int).tolist()
            for weights in (None, results.given[rows])
        )
        for number, name in enumerate(names):
            for sense, own in zip(senses, figures[number], strict=True):
                counts = sizes[number], labels[number], round(found.difference, 4)
                table.append(
                    dict(zip(Comparison.COLUMNS, (word, name, sense, *own, *counts), strict=True))
                )
    if not table:
        raise InputError("No word has both groups and senses. Label some rows of the words.")
    return Comparison(sorted(table, key=lambda row: -row["difference"]))


def in_natural_order(name: str) -> list[str | int]:
    """A key by which ``vol9`` comes before ``vol10``."""
    parts = re.split(r"(\d{1,100})", fold(name))
    return [int(part) if number % 2 else part for number, part in enumerate(parts)]
