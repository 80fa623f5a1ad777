"""The table of formats, and which of them a file is in."""

import re
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import NamedTuple

from fastwsd._utils.decoding import NotTextError
from fastwsd.data.document import Document
from fastwsd.data.formats.base import Source, Writer
from fastwsd.data.formats.csv import has_header
from fastwsd.data.instance import Instance
from fastwsd.data.sentences import Sentence
from fastwsd.data.sheets import Kind, Sheet
from fastwsd.errors import InputError

Part = Sheet | Document | Instance | Sentence


class Format(NamedTuple):
    """`formats/NAME.py` defines ``read_NAME(source)``, and is imported when a file needs it.

    Attributes
    ----------
    sign : bytes
        A pattern for the start of a file that shows this format, whatever its name.
    writer : str
        Its `Writer`, as ``module:Class``.
    """

    name: str
    kind: Kind
    suffixes: tuple[str, ...] = ()
    sign: bytes = b""
    writer: str = ""

    def read(self, source: Source) -> Iterable[Part]:
        return resolve_name(f"{__package__}.{self.name}:read_{self.name}")(source)

    def make_writer(self, file: str) -> Writer:
        return resolve_name(f"{__package__}.{self.writer}")(file)

    def has_its_sign(self, source: Source) -> bool:
        return bool(self.sign and re.match(self.sign, source.head[:SIGN_BYTES], re.DOTALL))


SIGN_BYTES = 4096
START = rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*+"
MARKUP = START + rb"(?=<)"
FORMATS = {
    one.name: one
    for one in [
        Format("csv", Kind.TABLE, (".csv", ".tsv"), writer="csv:CsvWriter"),
        Format("xlsx", Kind.TABLE, (".xlsx",), b"PK\3\4", "xlsx_writer:XlsxWriter"),
        Format(
            "jsonl",
            Kind.TABLE,
            (".jsonl", ".ndjson", ".json"),
            START + rb'\{\0?"',
            "jsonl:JsonlWriter",
        ),
        Format("key", Kind.KEY, (".key",), writer="key:KeyWriter"),
        Format("semcor", Kind.ALL_WORDS, sign=MARKUP + rb".*<contextfile\b"),
        Format("unified", Kind.ALL_WORDS, sign=MARKUP + rb".*<corpus\b[^>]*>\s*<text\b"),
        Format("glosses", Kind.ALL_WORDS, sign=MARKUP + rb".*<wordnet\b[^>]*>\s*<synset\b"),
        Format("lexical_sample", Kind.LEXICAL_SAMPLE, (".xml",), MARKUP + rb".*<lexelt\b"),
        Format("plain_text", Kind.TEXT, ("", ".txt", ".text", ".log", ".rst")),
        Format("markdown", Kind.TEXT, (".md", ".markdown")),
        Format("html", Kind.TEXT, (".html", ".htm", ".xhtml")),
        Format("docx", Kind.TEXT, (".docx",)),
        Format("pdf", Kind.TEXT, (".pdf",)),
    ]
}
BY_SUFFIX = {suffix: one for one in FORMATS.values() for suffix in one.suffixes}
CORPORA = (Kind.ALL_WORDS, Kind.LEXICAL_SAMPLE)
TABLE_SUFFIXES = [suffix for suffix, one in BY_SUFFIX.items() if one.kind == Kind.TABLE]
WRITTEN_SUFFIXES = [suffix for suffix, one in BY_SUFFIX.items() if one.writer and suffix != ".json"]
# What is read in a folder, beside numbered files (wsj.0001). A file that is named is always read.
TEXT_SUFFIXES = {".jsonl", ".ndjson"} | {s for s, one in BY_SUFFIX.items() if one.kind == Kind.TEXT}
NEVER_READ = {".doc", ".epub", ".numbers", ".ods", ".odt", ".pages", ".parquet", ".rtf", ".xls"}


def format_of(source: Source) -> Format:
    """Of the kinds that were asked for: by a corpus's sign, the suffix, or else the first lines."""
    kinds, suffix = source.request.kinds, source.suffix
    named = BY_SUFFIX.get(suffix)
    if Kind.TEXT not in kinds and suffix in {*NEVER_READ, ".docx", ".pdf"}:
        raise InputError(
            f"{source.name}: {suffix} files are not read as tables. Save it as XLSX or CSV."
        )
    if suffix in NEVER_READ:
        raise NotTextError(
            f"{source.name}: {suffix} files are not read. Save it as text, DOCX or CSV."
        )
    if suffix not in TABLE_SUFFIXES and (corpus := corpus_format(source)):
        return corpus
    if named and named.kind in kinds and named.name not in ("csv", "jsonl", "plain_text"):
        return named  # Those three suffixes are given to all sorts of text.
    if Kind.TEXT in kinds:
        if not _is_table(source):
            return FORMATS["plain_text"]
    elif (
        Kind.LEXICAL_SAMPLE in kinds
        and suffix not in TABLE_SUFFIXES
        and re.match(MARKUP, source.head)
    ):
        return FORMATS["lexical_sample"]
    if named and named.name == "jsonl":
        return named
    tables = (one for one in FORMATS.values() if one.kind == Kind.TABLE)
    return next((one for one in tables if one.has_its_sign(source)), FORMATS["csv"])


def corpus_format(source: Source) -> Format | None:
    wanted = (one for one in FORMATS.values() if one.kind in {*CORPORA} & {*source.request.kinds})
    return next((one for one in wanted if one.has_its_sign(source)), None)


def _is_table(source: Source) -> bool:
    """Whether a file of text that could be prose is a table of texts."""
    request, suffix = source.request, source.suffix
    if request.may_lack_columns and suffix == ".json":
        return '"text"' in source.text_head.lower()
    if request.may_lack_columns and suffix in FORMATS["csv"].suffixes:
        return has_header(source.text_head, request)
    if suffix in TABLE_SUFFIXES or (not suffix and FORMATS["jsonl"].has_its_sign(source)):
        return True
    if not request.options.columns and "text" not in source.text_head[:10_000].lower():
        return False
    headers = (request._replace(required=(name, "text")) for name in ("word", "id"))
    return any(has_header(source.text_head, header) for header in headers)
