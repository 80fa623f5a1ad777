"""Streams sense-tagged sentences: the unified XML, OMSTI, SemCor and the tagged glosses."""

from collections.abc import Iterator
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from fastwsd._utils.files import StrPath
from fastwsd.data.formats.registry import CORPORA, corpus_format
from fastwsd.data.installed import open_corpus
from fastwsd.data.instance import split_item
from fastwsd.data.key_labels import labelled_by_key, sentences_labelled_by_key
from fastwsd.data.parts import corpus_files, open_source
from fastwsd.data.sentences import Sentence, Token
from fastwsd.data.sheets import Kind, Request
from fastwsd.errors import InputError

BYTES_AT_ONCE = 1 << 16


def read_sentences(
    source: StrPath, key: StrPath | None = None, *, keys: bool = False
) -> Iterator[Sentence]:
    """Yield the sentences of a sense-tagged corpus, holding little of it in memory.

    Parameters
    ----------
    source : path, or "semcor" for the installed copy
        A file, folder or zip archive of SemCor (either form), of the unified XML, of Princeton's
        tagged glosses, or of lexical samples such as OMSTI's. Files may be gzipped.
    key : path, optional
        The senses of the instances, for a format that keeps them apart.
    keys : bool
        Whether to use instead the key that lies beside each file.
    """
    root = open_corpus(source)
    files = list(corpus_files(root, CORPORA)) if root.is_dir() else [root]
    if not files:
        raise InputError(
            f"{source} holds no SemCor, unified XML, tagged glosses or lexical sample."
        )
    for file in files:
        beside = _key_beside(file) if keys and isinstance(file, Path) else None
        yield from _read_file(file, key or beside)


def _key_beside(file: Path) -> Path | None:
    """``x.gold.key.txt`` for ``x.data.xml``, or ``x.key`` for ``x.xml``."""
    stem = file.name.removesuffix(".gz").removesuffix(".xml").removesuffix(".data")
    names = [f"{stem}{end}{gz}" for end in (".gold.key.txt", ".key") for gz in ("", ".gz")]
    return next((path for name in names if (path := file.with_name(name)).is_file()), None)


def _read_file(file: Traversable, key: StrPath | None) -> Iterator[Sentence]:
    with open_source(file, Request(str(file), size=BYTES_AT_ONCE, kinds=CORPORA)) as source:
        if not (format_ := corpus_format(source)):
            raise InputError(
                f"{file} is not SemCor, unified XML, tagged glosses or a lexical sample."
            )
        parts: Any = format_.read(source)
        if format_.kind == Kind.ALL_WORDS:
            yield from sentences_labelled_by_key(parts, key, file) if key else parts
            return
    for one in labelled_by_key(parts, key, None) if key else parts:
        token = Token(one.target, *split_item(one.word), one.senses, one.id, start=one.start)
        yield Sentence(one.id, one.text, [token])
