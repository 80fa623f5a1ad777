"""The text of users' files, and the JSON and TOML in it."""

import codecs
import json
import logging
import re
import tomllib
from functools import cache
from typing import Any

from fastwsd import limits
from fastwsd.corpora.unpacking import read_bytes
from fastwsd.errors import InputError
from fastwsd.files import StrPath

logger = logging.getLogger(__name__)

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# With rarer ones on the list, an English text with one curly quote would pass for those.
CODE_PAGES = [
    *(f"cp{number}" for number in (*range(1250, 1259), 874, 932, 949, 950)),
    *("gb18030", "euc_jis_2004", "iso8859-2", "koi8-r", "mac-roman"),
]
SAMPLE_BYTES = 8_000  # on each side of the first byte that is not ASCII
LONG_DOTTED_KEY = re.compile(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\n])*+"|'[^'\n]*+')[ \t]*+){{{limits.NESTING}}}"""
)
TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"


def decode(data: bytes, path: object, declared: str | None = None) -> str:
    """Text from UTF-8, UTF-16, or else the `declared` encoding or Windows-1252."""
    try:
        text = data.decode("utf-16" if data.startswith(UTF16_MARKS) else "utf-8-sig")
    except UnicodeDecodeError as error:
        text = _decode_legacy(data, error.start, path, declared)
    if text[:40].count("\0") > 10:
        raise InputError(f"{path} is binary, or UTF-16 without its mark. Save it as UTF-8.")
    return text


def _decode_legacy(data: bytes, start: int, path: object, declared: str | None) -> str:
    """A guess at a code page is good enough to refuse a file by, but not to read it by."""
    import chardet

    try:
        if declared:
            return data.decode(declared)
        # What began as UTF-8 or UTF-16 is damaged, and in no code page.
        is_unicode = data.startswith((codecs.BOM_UTF8, *UTF16_MARKS)) or not data[:start].isascii()
        text = None if is_unicode else data.decode("cp1252")
    except (UnicodeError, LookupError):
        text = None
    sample = data[max(start - SAMPLE_BYTES, 0) : start + SAMPLE_BYTES]
    guess = chardet.detect(sample, include_encodings=CODE_PAGES)["encoding"]
    if text and guess and sample.decode(guess, "replace") == sample.decode("cp1252"):
        _report_windows_1252(str(path))
        return text
    cause = f"seems to be in {guess}" if guess and guess != "Windows-1252" else "is damaged"
    raise InputError(
        f"{path} is not text in UTF-8, UTF-16 or {declared or 'Windows-1252'}: it {cause}. "
        "Save it as UTF-8."
    )


@cache  # A file may be decoded in blocks.
def _report_windows_1252(path: str) -> None:
    logger.warning(f"Read {path} as Windows-1252. If its letters look wrong, save it as UTF-8.")


def read_text(path: StrPath) -> str:
    return decode(read_bytes(path), path)


def parse_json(text: str, decoder: json.JSONDecoder | None = None) -> Any:
    """Like `json.loads`, whose ValueError it also raises for nesting past the limit."""
    try:
        value = decoder.decode(text) if decoder else json.loads(text, strict=False)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    return _shallow(value) if text.count("[") + text.count("{") > limits.NESTING else value


def parse_toml(text: str) -> dict[str, Any]:
    """Like `tomllib.loads`, whose ValueError it also raises for nesting past the limit."""
    if LONG_DOTTED_KEY.search(text):  # tomllib takes quadratic memory over one.
        raise ValueError(TOO_DEEP)
    try:
        return _shallow(tomllib.loads(text))
    except RecursionError:
        raise ValueError(TOO_DEEP) from None


def _shallow(value: Any) -> Any:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [one for one in level if isinstance(one, dict | list)]
        if not nested:
            return value
        level = [part for one in nested for part in (one.values() if type(one) is dict else one)]
    raise ValueError(TOO_DEEP)
