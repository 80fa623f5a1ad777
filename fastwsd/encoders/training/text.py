"""Streams plain text and Wikipedia dumps into one file of tokens, which training then rereads."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree.ElementTree import ParseError

from fastwsd._utils.extras import require
from fastwsd._utils.files import StrPath, files_in
from fastwsd._utils.unpacking import open_bytes, suffix_of
from fastwsd.data.documents import looks_like_text, read_documents
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.encoders.contexts import tokenize
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

LINE_TOKENS = 1000  # gensim ignores what follows a line's first 10,000.
REPORT_TOKENS = 20_000_000
LONGEST_WORD = 100
EMPHASIS = re.compile("'{2,}|={2,}")  # the markup that gensim leaves in


@contextmanager
def token_file(
    sources: Sequence[StrPath], output: StrPath, limit: int | None, options: ReadOptions = DEFAULTS
) -> Iterator[Path]:
    """Yield a temporary file of up to `limit` lower-case tokens, with spaces between them.

    It lies beside `output`, since Wikipedia's would not fit in many a temporary folder.
    """
    files = [file for source in sources for file in text_files(Path(source))]
    if Path(output).resolve() in (file.resolve() for file in files):
        raise InputError(f"{output} is one of the texts to train on. Name another output.")
    with TemporaryDirectory(prefix=".fastwsd-", dir=Path(output).resolve().parent) as folder:
        path, count = Path(folder, "tokens.txt"), 0
        with path.open("w", encoding="utf-8", errors="replace", newline="\n") as stream:
            for line in (line for file in files for line in _lines(file, options)):
                kept = line if limit is None else line[: limit - count]
                print(" ".join(kept), file=stream)
                count += len(kept)
                if count % REPORT_TOKENS < len(kept):
                    logger.info("Read %s tokens", f"{count:,}")
                if count == limit:
                    break
        if not count:
            raise InputError(f"{', '.join(map(str, sources))}: no text. Name text files or a dump.")
        logger.info("Training on %s tokens", f"{count:,}")
        yield path


def check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and (not isinstance(count, int) or count < 1):
            raise InputError(f"{name} must be a whole number from 1 up, not {count!r}.")


def text_files(source: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    if source.is_dir():
        return [file for file in files_in(source, fail) if looks_like_text(file) or _is_dump(file)]
    if str(source) != "-" and not source.exists():
        raise InputError(f"There is no file or folder {source}. Check its path.")
    return [source]


def _is_dump(file: Path) -> bool:
    # Wikipedia's parts are named like ….xml-p1p41242.bz2.
    return suffix_of(file).startswith(".xml") or (
        file.suffix.lower() == ".bz2" and not suffix_of(file)
    )


def _lines(file: Path, options: ReadOptions) -> Iterator[list[str]]:
    documents = (
        _articles(file) if _is_dump(file) else (d.blocks for d in read_documents(file, options))
    )
    for blocks in documents:
        for text in _whole_words(blocks):
            tokens = tokenize(text.lower())
            yield from (tokens[at : at + LINE_TOKENS] for at in range(0, len(tokens), LINE_TOKENS))


def _whole_words(blocks: Iterable[str]) -> Iterator[str]:
    """The same text, cut at spaces."""
    rest = ""
    for block in blocks:
        cut = max(block.rfind(space, -LONGEST_WORD) for space in " \n") + 1 or len(block)
        yield rest + block[:cut]
        rest = block[cut:]
    yield rest


def _articles(dump: Path) -> Iterator[list[str]]:
    wiki = require("gensim.corpora.wikicorpus")
    with open_bytes(dump) as file:
        try:
            for _, markup, _ in wiki.extract_pages(file, filter_namespaces=("0",)):
                if not markup.lstrip().upper().startswith("#REDIRECT"):
                    yield [EMPHASIS.sub("", wiki.filter_wiki(markup))]
        except InputError as error:  # in its compression
            raise InputError(f"{error} It is not a whole Wikipedia dump.") from None
        except (ParseError, LookupError, ValueError, AttributeError) as error:
            raise InputError(
                f"{dump} is not a whole Wikipedia dump ({error}). Download a pages-articles file "
                "from https://dumps.wikimedia.org/, or unpack the file if it is plain text."
            ) from None
