"""Streams sense-tagged sentences: the unified XML, OMSTI, SemCor and the tagged glosses."""

import os
import re
import zipfile
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from pathlib import Path

from lxml import etree

from fastwsd._utils.decoding import decode
from fastwsd._utils.files import StrPath
from fastwsd._utils.unpacking import (
    broken_markup,
    entities_refused,
    open_bytes,
    read_bytes,
    read_lines,
)
from fastwsd.corpora.downloads import open_corpus
from fastwsd.corpora.wordnet import SENSE_KEY, split_key
from fastwsd.data.formats.lexical_sample import read_lexical_sample
from fastwsd.data.formats.semcor import read_semcor
from fastwsd.data.instance import split_item
from fastwsd.data.key_labels import labelled_by_key
from fastwsd.data.sentences import NO_SENSE, Sentence, Token, build_sentence
from fastwsd.errors import InputError

HEAD_BYTES = 4096
BLOCK_BYTES = 1 << 16
FORMATS = {
    "semcor": re.compile(rb"<contextfile\b"),
    "unified": re.compile(rb"<corpus\b[^>]*>\s*<text\b"),
    "glosses": re.compile(rb"<wordnet\b[^>]*>\s*<synset\b"),
    "lexical sample": re.compile(rb"<lexelt\b"),
}
UNIVERSAL_POS = {"NOUN": "n", "VERB": "v", "ADJ": "a", "ADV": "r"}
SATELLITE = re.compile(
    r"%3(?=[^%]*\d$)"
)  # The glosses give satellites the digit of other adjectives.
AUXILIARIES = re.compile(
    r"be|have|do|can|could|may|might|must|shall|should|will|would|ca|wo|not|n't|'\w*"
)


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
    files = list(_corpus_files(root)) if root.is_dir() else [root]
    if not files:
        raise InputError(
            f"{source} holds no SemCor, unified XML, tagged glosses or lexical sample."
        )
    for file in files:
        beside = _key_beside(file) if keys and isinstance(file, Path) else None
        yield from _read_file(file, Path(key) if key else beside)


def holds_all_words(source: StrPath) -> bool:
    """Whether a file, or the first corpus file in a folder or archive, has tagged sentences."""
    root = open_corpus(source)
    first = next(_corpus_files(root), None) if root.is_dir() else root
    return bool(first and first.is_file() and format_of(first) not in (None, "lexical sample"))


def format_of(file: Traversable) -> str | None:
    with open_bytes(file) as stream:
        head = stream.read(HEAD_BYTES)
    is_markup = head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    return next((name for name, sign in FORMATS.items() if is_markup and sign.search(head)), None)


def _key_beside(file: Path) -> Path | None:
    """``x.gold.key.txt`` for ``x.data.xml``, or ``x.key`` for ``x.xml``."""
    stem = file.name.removesuffix(".gz").removesuffix(".xml").removesuffix(".data")
    names = [f"{stem}{end}{gz}" for end in (".gold.key.txt", ".key") for gz in ("", ".gz")]
    return next((path for name in names if (path := file.with_name(name)).is_file()), None)


def _corpus_files(folder: Traversable) -> Iterator[Traversable]:
    return (file for file in _files(folder) if not file.name.startswith(".") and format_of(file))


def _files(folder: Traversable) -> Iterator[Traversable]:
    if isinstance(folder, zipfile.Path):  # Its `iterdir` reads every name again for each folder.
        names = sorted(folder.root.namelist(), key=lambda name: name.split("/"))
        yield from (zipfile.Path(folder.root, name) for name in names if not name.endswith("/"))
        return
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _files(entry)
        elif entry.is_file():
            yield entry


def _read_file(file: Traversable, key: Path | None) -> Iterator[Sentence]:
    match format_of(file):
        case "semcor":
            yield from read_semcor(decode(read_bytes(file), file), str(file))
        case "unified":
            yield from _read_unified(file, key)
        case "glosses":
            yield from _read_glosses(file)
        case "lexical sample" if isinstance(file, os.PathLike):
            yield from _read_lexical_sample(file, key)
        case _:
            raise InputError(
                f"{file} is not SemCor, unified XML, tagged glosses or an unzipped lexical sample."
            )


def _elements(file: Traversable, tag: str) -> Iterator[etree._Element]:
    """Yield each `tag` element, then forget it. OMSTI has several roots, so one is put around."""
    parser = etree.XMLPullParser(
        tag=[tag, "text"], resolve_entities=False, remove_comments=True, remove_pis=True
    )
    with open_bytes(file) as stream:
        head = stream.read(HEAD_BYTES)
        if b"<!ENTITY" in head:
            raise entities_refused(file)
        root = re.search(rb"<\w", head)
        prolog = re.sub(rb"<!DOCTYPE[^>\[]*>", b"", head[: root.start()] if root else b"")
        block = prolog + b"<file>" + head[root.start() if root else 0 :]
        try:
            while block:
                parser.feed(block)
                for _, element in parser.read_events():
                    if element.tag == tag:
                        yield element
                    element.clear()
                    while element.getprevious() is not None:
                        del element.getparent()[0]
                block = stream.read(BLOCK_BYTES)
            parser.feed(b"</file>")
            parser.close()
        except etree.XMLSyntaxError as error:
            raise broken_markup(file, error, at_end=not block) from None


class _Answers:
    """Reads a key only as far as it must, so one in the corpus's order takes no memory."""

    def __init__(self, key: Path | None) -> None:
        self.lines = self._read(key) if key else iter(())
        self.ahead: dict[str, tuple[str, ...]] = {}

    def take(self, name: str) -> tuple[str, ...]:
        while name not in self.ahead and (fields := next(self.lines, None)):
            self.ahead[fields[0]] = tuple(fields[1:])
        return self.ahead.pop(name, ())

    @staticmethod
    def _read(key: Path) -> Iterator[list[str]]:
        with open_bytes(key) as stream:
            for number, line in enumerate(read_lines(stream, key), 1):
                fields = line.decode("utf-8-sig", "replace").split()
                if len(fields) == 1 or not all(map(SENSE_KEY.fullmatch, fields[1:])):
                    raise InputError(
                        f"{key}, line {number}: expected an id and WordNet sense keys."
                    )
                if fields:
                    yield fields


def _read_unified(file: Traversable, key: Path | None) -> Iterator[Sentence]:
    answers, labelled = _Answers(key), False
    for sentence in _elements(file, "sentence"):
        tokens = []
        for word in sentence:
            text, lemma, tag = word.text or "", word.get("lemma", ""), word.get("pos", "")
            pos = UNIVERSAL_POS.get(tag.upper(), "")
            if word.tag == "instance":
                if not (name := word.get("id")):
                    raise InputError(f"{file}, line {word.sourceline}: the instance needs an id.")
                tokens.append(Token(text, lemma or text, pos, answers.take(name), name, tag))
                labelled |= bool(tokens[-1].senses)
            else:
                is_function_word = (tag and not pos) or AUXILIARIES.fullmatch(lemma)
                tokens.append(Token(text, lemma, NO_SENSE if is_function_word else pos, tag=tag))
        yield build_sentence(sentence.getparent().get("id", ""), tokens)
    if key and not labelled:
        raise InputError(f"{key} labels none of the instances of {file}. Name its own key.")


def _read_glosses(file: Traversable) -> Iterator[Sentence]:
    """Each definition is a document. The examples add nothing to those in WordNet itself."""
    for synset in _elements(file, "synset"):
        for part in synset.iter("def"):
            tokens: list[Token] = []
            expression = None
            for word in part.iter("wf", "cf"):
                text = "".join(word.itertext()).strip()
                keys = [SATELLITE.sub("%5", sense.get("sk", "")) for sense in word.iter("id")]
                keys = [key for key in keys if SENSE_KEY.fullmatch(key) and "_ignored%" not in key]
                if word.tag == "cf" and expression and word.get("coll") == expression:
                    tokens[-1] = tokens[-1]._replace(text=f"{tokens[-1].text} {text}")
                elif keys:
                    tokens.append(Token(text, *split_key(keys[0]), tuple(keys), word.get("id")))
                else:
                    tokens.append(Token(text))
                expression = word.get("coll")
            yield build_sentence(part.get("id", ""), tokens)


def _read_lexical_sample(file: os.PathLike[str], key: Path | None) -> Iterator[Sentence]:
    instances = read_lexical_sample(read_bytes(file), os.fspath(file), None)
    for one in labelled_by_key(instances, key, None) if key else instances:
        token = Token(one.target, *split_item(one.word), one.senses, one.id, start=one.start)
        yield Sentence(one.id, one.text, [token])
