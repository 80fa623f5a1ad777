"""Reads instances from any supported source."""

import operator
import os
from collections.abc import Mapping
from typing import Any

from fastwsd.data.formats.key import is_key
from fastwsd.data.formats.registry import CORPORA
from fastwsd.data.glossary import Glossary
from fastwsd.data.instance import IN_MEMORY, Instance
from fastwsd.data.key_labels import labelled_by_key
from fastwsd.data.labels import with_labellers_answer
from fastwsd.data.merging import merge, unify_spellings
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.parts import is_records, read_parts, sheet_in_memory
from fastwsd.data.rows import instances_in_parts, read_instances
from fastwsd.data.sheets import Kind, Request, Sheet
from fastwsd.errors import InputError


def read(
    *sources: Any,
    senses: Any = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    language: str | None = None,
) -> list[Instance]:
    """Read instances, in order, joining the rows that several sources share.

    Parameters
    ----------
    *sources
        Paths of tables (CSV, TSV, XLSX, JSON Lines), lexical samples or all-words corpora; pandas
        frames; lists of dicts or of instances. A key file named here labels the others'
        instances. A key that merely lies beside them is never opened.
    senses : path, frame or list of dict, optional
        A glossary, with the columns ``word`` and ``sense``. A label that it lacks is an error.
    encoding : str, optional
        Of the files that are not UTF-8. By default chardet names it.
    columns : mapping, optional
        The sources' own names for our columns, as in ``{"word": "lemma", "span": "indexes"}``.
    language : str, optional
        Of the texts, for finding a row's word in its text. By default it is identified.

    Returns
    -------
    list of Instance

    Examples
    --------
    >>> [bank] = read([{"word": "bank", "text": "Both banks flooded.", "sense": "river"}])
    >>> bank.target, bank.senses
    ('banks', ('river',))
    """
    sources = tuple(part for source in sources for part in spread_paths(source))
    keys = [source for source in sources if is_path(source) and is_key(source)]
    options = ReadOptions(encoding, columns, language)
    files = [read_source(s, options) for s in sources if not (is_path(s) and is_key(s))]
    if not files:
        raise InputError("There is no text to read. Name a table or a lexical sample.")
    instances = merge(files)
    for key in keys:
        instances = labelled_by_key(instances, key, encoding)
    if senses is not None:
        glossary = senses if isinstance(senses, Glossary) else Glossary(senses, options)
        instances = glossary.check(instances)
    return unify_spellings(instances)


def as_taught(instances: list[Instance], glossary: Glossary | None) -> list[Instance]:
    """With a labeller's answers as labels, checked and spelt like a person's."""
    taught = list(map(with_labellers_answer, instances))
    if all(map(operator.is_, taught, instances, strict=True)):
        return instances
    return read(taught, senses=glossary)


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def spread_paths(source: Any) -> list[Any]:
    is_list_of_paths = isinstance(source, list | tuple) and source and all(map(is_path, source))
    return list(source) if is_list_of_paths else [source]


def read_source(source: Any, options: ReadOptions = DEFAULTS) -> list[Instance]:
    if is_path(source):
        request = Request(os.fspath(source), options=options, kinds=(Kind.TABLE, *CORPORA))
        parts = list(read_parts(source, request))
        if parts and all(isinstance(part, Sheet) and not part.rows for part in parts):
            raise InputError(f"{source} has no rows under its header. Add one for each occurrence.")
        return list(instances_in_parts(parts, request))
    request = Request(IN_MEMORY, options=options)
    if is_records(source):
        source = list(source)
        if all(isinstance(record, Instance) for record in source):
            return source
    return read_instances(sheet_in_memory(source, request), request)
