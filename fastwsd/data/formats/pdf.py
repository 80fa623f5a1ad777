"""The text of PDF files, a document for each page."""

import atexit
import json
import logging
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from fastwsd._utils import limits
from fastwsd._utils.decoding import NotTextError
from fastwsd._utils.extras import require
from fastwsd.data.document import Document, without_lone_returns
from fastwsd.data.formats.base import Source
from fastwsd.errors import FastWSDError, InputError, some

logger = logging.getLogger(__name__)

# Starting one takes as long as fifty pages. They go by process, as a fork must not share them.
IDLE_WORKERS: defaultdict[int, list[Popen[bytes]]] = defaultdict(list)


class RefusedError(InputError):
    """PDFium has given up on a file, and its worker is ready for the next."""


def read_pdf(source: Source) -> Iterator[Document]:
    name = source.name
    if b"%PDF" not in source.head[:1024]:
        raise NotTextError(f"{name} is no PDF file. Save it as text.")
    try:
        require("pypdfium2", "pdf")
    except FastWSDError as error:
        logger.warning(str(error))  # A folder's other files are still read.
        raise NotTextError(f"{name} was not read: {error}") from None
    characters, has_text, pictures = 0, False, []
    with source.on_disk() as path, lent_worker() as worker:
        size = path.stat().st_size
        seconds = limits.PDF_SECONDS * (1 + size / 1e6)
        request = json.dumps([str(path.absolute()), limits.PDF_MEMORY, seconds])
        assert worker.stdin
        worker.stdin.write(f"{request}\n".encode())
        worker.stdin.flush()
        limits.check_pages(count := reply_of(worker, name), name)
        for number in range(1, count + 1):
            if (text := reply_of(worker, f"{name}, page {number}")) is None:
                pictures.append(number)
                continue
            characters += len(text)  # Pages may share one stream.
            limits.check_expansion(size, characters, name, limits.FREE_WHOLE_BYTES)
            has_text |= bool(text.strip())
            # PDFium puts one of these where it has joined a word's two lines.
            text = re.sub("[\x02\ufffe]", "\u00ad", text)
            yield Document([without_lone_returns(text)], number)
    if not has_text:
        raise NotTextError(f"{name} holds pictures of pages, but no text. Run it through OCR.")
    if pictures:
        logger.warning(f"{name}, page {some(pictures)}: a picture without text. Scans need OCR.")


def reply_of(worker: Popen[bytes], place: str) -> Any:
    assert worker.stdout
    if not (line := worker.stdout.readline()).endswith(b"\n"):
        raise InputError(
            f"{place} is damaged, or needs more than the limit of {limits.PDF_MEMORY >> 30} GiB "
            f"of memory, or of {limits.PDF_SECONDS} s and as many for each MB. Save it as text."
        )
    if isinstance(reply := json.loads(line), dict):
        raise RefusedError(
            f"{place} is damaged, or locked by a password ({reply['error']}). Save it again, or "
            "as text."
        )
    return reply


@contextmanager
def lent_worker() -> Iterator[Popen[bytes]]:
    """One that has not been heard to the end is stopped."""
    try:
        worker = IDLE_WORKERS[os.getpid()].pop()
    except IndexError:
        # -P keeps our csv.py and html.py off its path, and the new session Ctrl-C away from it.
        command = [sys.executable, "-P", str(Path(__file__).with_name("pdf_worker.py"))]
        worker = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)
    try:
        yield worker
    except RefusedError:
        IDLE_WORKERS[os.getpid()].append(worker)
        raise
    except BaseException:
        stop(worker)
        raise
    IDLE_WORKERS[os.getpid()].append(worker)


def stop(worker: Popen[bytes]) -> None:
    with suppress(BrokenPipeError), worker:
        worker.kill()


@atexit.register
def stop_idle_workers() -> None:
    for worker in IDLE_WORKERS.pop(os.getpid(), []):
        stop(worker)
