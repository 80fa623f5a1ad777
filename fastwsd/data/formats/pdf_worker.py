"""The process in which PDFium runs. It is started as a script, and imports nothing of fastwsd.

PDFium has no limits of its own, ends the process when memory runs out, and is not safe in threads.
A line of JSON asks for a file. The replies are its number of pages and then each page's text (null
for a mere picture), or at any point an error.
"""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pypdfium2

# PDFium keeps whatever it has parsed until the file is closed.
PAGES_AT_ONCE, BYTES_AT_ONCE = 1000, 4 << 20


def replies(path: str) -> Iterator[int | str | None]:
    with closing(pypdfium2.PdfDocument(path)) as document:
        yield (count := len(document))
    step = min(PAGES_AT_ONCE, 1 + count * BYTES_AT_ONCE // Path(path).stat().st_size)
    for first in range(0, count, step):
        with closing(pypdfium2.PdfDocument(path)) as document:
            for number in range(first, min(first + step, count)):
                with closing(document[number]) as page, closing(page.get_textpage()) as layer:
                    text = layer.get_text_range()
                    yield None if not text.strip() and has_a_picture(page) else text


def has_a_picture(page: pypdfium2.PdfPage) -> bool:
    return next(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]), None) is not None


def cap(memory: int, seconds: float) -> None:
    """Past either, the system ends this process."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)
    if sys.platform == "linux":
        import resource

        for limit, most in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, memory):
            hard = resource.getrlimit(limit)[1]
            is_lower = hard == resource.RLIM_INFINITY or most < hard
            resource.setrlimit(limit, (most if is_lower else hard, hard))


def main() -> None:
    for path, memory, seconds in map(json.loads, sys.stdin):
        cap(memory, seconds)
        try:
            for reply in replies(path):
                print(json.dumps(reply), flush=True)
        except (pypdfium2.PdfiumError, OSError, RecursionError) as error:
            print(json.dumps({"error": str(error)}), flush=True)


if __name__ == "__main__":
    main()
