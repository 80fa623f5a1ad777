"""Word-vector files: Word2Vec text and binary, GloVe, and fastText's ``.vec`` and ``.bin``.

A file is mapped into memory and only its words are read, so opening gigabytes takes seconds. A
vector is parsed when it is first asked for. gensim's loaders would read every one.
"""

import hashlib
import math
import mmap
import re
import shutil
import struct
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastwsd._utils import limits
from fastwsd._utils.archive import check_kind
from fastwsd._utils.array_checks import LARGEST_WEIGHT, ensure
from fastwsd._utils.files import StrPath
from fastwsd._utils.unpacking import open_bytes
from fastwsd.errors import InputError, ModelError
from fastwsd.graph.vectors import Vectors

FASTTEXT_MAGIC = struct.pack("<i", 793712314)
# After the magic number: version, dim, 7 training settings, bucket, minn, maxn, 2 more settings;
# then the dictionary's entries, words, labels, tokens and pruned n-grams.
FASTTEXT_HEADER = struct.Struct("<4x2i28x3i12x3i8xq")
FASTTEXT_MATRIX = struct.Struct("<?2q")  # quantised, rows, columns
START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:(\d{1,30})[ \t]+([1-9]\d{0,30})[ \t\r]*\n\s*)?")
TEXT_ROW = re.compile(rb"\S++((?:[ \t]++[-+.\deE]++)++)[ \t\r]*(?:\n|\Z)")
FIRST_FIELD = re.compile(rb"\s*(\S+)")
DIGEST_BYTES = 1 << 20
LONGEST_ROW = 32 * limits.DIMENSIONS
FASTTEXT_VERSION, LONGEST_NGRAM = 12, 100


class WordVectors:
    """The vectors in a file of any supported format, which is told from its content.

    Attributes
    ----------
    width : int
    revision : str
    """

    def __init__(self, path: StrPath, revision: str | None = None) -> None:
        self.path = Path(path).expanduser().resolve()
        self.revision = check_revision(self.path, revision)
        self._data = data = self._map()
        if data[:4] == b"PK\3\4":
            check_kind(self.path, None)
            raise self._error("it is an archive, or a saved model that is damaged or cut short")
        self._places: dict[bytes, int] = {}  # a byte offset, or a row of fastText's matrix
        self._ngrams = (0, 0, 0)  # the shortest, the longest, and the number of buckets
        if data[:4] == FASTTEXT_MAGIC:
            self._read = self._read_fasttext
            self._index_fasttext()
            return
        start = START.match(data)
        assert start  # Every part of it is optional.
        first_row = TEXT_ROW.match(data, start.end(), start.end() + LONGEST_ROW)
        numbers = len(first_row[1].split()) if first_row else 0
        count, self.width = (int(start[1]), int(start[2])) if start[1] else (0, numbers)
        self._check_width()
        if numbers > 1:
            self._read = self._read_text
            self._index_text(start.end(), count)
        else:
            self._read = self._read_binary
            self._index_binary(start.end(), count)

    def look_up(self, words: Sequence[str]) -> Vectors:
        """A row for each word, as typed or else in lower case.

        An unknown word gets the mean of its subwords from a fastText ``.bin``, and otherwise zeros.
        """
        typed = (word.encode(errors="replace") for word in words)
        spellings = [w if w in self._places else w.decode().lower().encode() for w in typed]
        with np.errstate(all="ignore"):  # The word is named below.
            vectors = self._read(spellings)
        is_sound = (np.abs(vectors) < LARGEST_WEIGHT).all(axis=1)
        if not is_sound.all():
            row = int(is_sound.argmin())
            raise self._error(f"the vector of {words[row]!r} holds NaN or a huge number")
        return vectors

    def _map(self) -> mmap.mmap:
        with open_bytes(self.path) as file, ExitStack() as stack:
            if not file.seekable():
                packed, file = file, stack.enter_context(tempfile.TemporaryFile())
                try:
                    shutil.copyfileobj(packed, file)
                except InputError as error:
                    raise ModelError(str(error)) from None
            if not file.seek(0, 2):
                raise self._error("it is empty")
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _check_width(self) -> None:
        if self.width < 2:
            raise self._error("it does not start like Word2Vec, GloVe or fastText vectors")
        if self.width > limits.DIMENSIONS:
            raise self._error(f"it has more than the limit of {limits.DIMENSIONS:,} dimensions")

    def _index_text(self, position: int, count: int) -> None:
        data, found = self._data, 0
        while field := FIRST_FIELD.match(data, position):
            last = field.start(1)
            self._places.setdefault(field[1], last)
            position, found = data.find(b"\n", field.end()) + 1 or len(data), found + 1
        if found < count:
            raise self._error(f"it is cut short, with {found:,} of {count:,} words")
        if found > count > 0:
            raise self._error(f"it has {found:,} words, but its first line names {count:,}")
        self._parse_line(last)

    def _read_text(self, words: list[bytes]) -> Vectors:
        vectors = np.zeros((len(words), self.width), np.float32)
        for row, word in enumerate(words):
            if word in self._places:
                vectors[row] = self._parse_line(self._places[word])
        return vectors

    def _parse_line(self, position: int) -> Vectors:
        end = self._data.find(b"\n", position) + 1 or len(self._data)
        fields = self._data[position : min(end, position + LONGEST_ROW)].split()[1:]
        if len(fields) > self.width and not TEXT_ROW.match(self._data, position):
            return np.zeros(self.width, np.float32)  # GloVe has a few phrases, such as "at home".
        try:
            with np.errstate(over="ignore"):
                return np.array(fields, np.float32).reshape(self.width)
        except ValueError:
            line = self._data[:position].count(b"\n") + 1
            raise self._error(f"line {line} is not a word and {self.width} numbers") from None

    def _index_binary(self, position: int, count: int) -> None:
        data = self._data
        for found in range(count):
            space = data.find(b" ", position)
            word, position = data[position:space].lstrip(), space + 1 + 4 * self.width
            if space < 0 or position > len(data):
                raise self._error(f"it is cut short, with {found:,} of {count:,} words")
            self._places.setdefault(word, space + 1)
        if not count or len(data) - position > 2:
            raise self._error(f"it does not hold the {count:,} vectors that its first line names")

    def _read_binary(self, words: list[bytes]) -> Vectors:
        places = np.array([self._places.get(word, 0) for word in words], np.intp)
        rows = sliding_window_view(np.frombuffer(self._data, np.uint8), 4 * self.width)[places]
        rows[places == 0] = 0
        return rows.view("<f4")

    def _index_fasttext(self) -> None:
        data, position = self._data, FASTTEXT_HEADER.size
        try:
            header = FASTTEXT_HEADER.unpack_from(data)
            version, self.width, buckets, shortest, longest, entries, words, _, pruned = header
            if version > FASTTEXT_VERSION:
                raise self._error(f"it is in version {version} of fastText's format")
            self._check_width()
            ensure(min(buckets, shortest, longest) >= 0 and 0 < words <= entries, "counts")
            ensure(max(shortest, longest) <= LONGEST_NGRAM, "n-grams")
            for row in range(entries):
                ensure((end := data.find(b"\0", position)) >= 0, "end")
                if row < words:  # A classifier's labels follow.
                    self._places[data[position:end]] = row
                position = end + 10  # past the word's count and kind
            position += 8 * max(pruned, 0)
            is_quantised, *shape = FASTTEXT_MATRIX.unpack_from(data, position)
            if is_quantised:
                raise self._error("it is quantised (.ftz), unlike the model's .bin and .vec")
            ensure(shape == [words + buckets, self.width], "matrix")
            position += FASTTEXT_MATRIX.size
            self._matrix = np.frombuffer(data, "<f4", math.prod(shape), position).reshape(shape)
        except struct.error, ValueError, OverflowError:
            raise self._error("it is damaged or cut short") from None
        self._ngrams = (shortest, longest, buckets)

    def _read_fasttext(self, words: list[bytes]) -> Vectors:
        vectors = np.zeros((len(words), self.width), np.float32)
        first_bucket = len(self._matrix) - self._ngrams[2]
        for vector, word in zip(vectors, words, strict=True):
            rows = [self._places[word]] if word in self._places else []
            if word and all(self._ngrams[1:]):
                rows += [
                    first_bucket + row for row in subword_buckets(word.decode(), *self._ngrams)
                ]
            vector += self._matrix[rows].sum(axis=0) / max(len(rows), 1)
        return vectors

    def _error(self, cause: str) -> ModelError:
        return ModelError(
            f"Cannot use {self.path} as word vectors: {cause}. Copy the file again, or name "
            "another model."
        )


def check_revision(path: Path, expected: str | None) -> str:
    """A digest of a file's size and two ends, which must be the `expected` one if there is one."""
    with path.open("rb") as file:
        head, size = file.read(DIGEST_BYTES), file.seek(0, 2)
        file.seek(max(size - DIGEST_BYTES, 0))
        tail = file.read(DIGEST_BYTES)
    revision = hashlib.sha256(b"%d%b%b" % (size, head, tail)).hexdigest()[:16]
    if expected not in (None, revision):
        raise ModelError(
            f"{path} has changed, so its vectors would not match the saved ones. Restore that "
            "file, or fit again with this one."
        )
    return revision


def subword_buckets(word: str, shortest: int, longest: int, buckets: int) -> Iterator[int]:
    """fastText's: FNV-1a over the signed bytes of each n-gram of ``<word>``, but the lone marks."""
    marked = f"<{word}>"
    for start in range(len(marked)):
        digest = 2166136261
        for length, letter in enumerate(marked[start : start + longest], 1):
            for byte in letter.encode():
                digest = (digest ^ (byte - 256 * (byte > 127))) * 16777619 & 0xFFFFFFFF
            if length >= shortest and (length > 1 or 0 < start < len(marked) - 1):
                yield digest % buckets
