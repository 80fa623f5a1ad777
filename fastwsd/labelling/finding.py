"""Collects the occurrences of words from running text into a table."""

import heapq
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path

from fastwsd._utils.files import StrPath, shown
from fastwsd._utils.scratch import counting
from fastwsd.data.documents import read_documents
from fastwsd.data.inputs import Inputs
from fastwsd.data.instance import Instance
from fastwsd.data.options import ReadOptions
from fastwsd.data.sheets import Row
from fastwsd.data.terminal import printable
from fastwsd.data.words.folding import as_read
from fastwsd.data.words.passages import cut_passage
from fastwsd.data.words.search import Hit, Search, Stretch
from fastwsd.errors import InputError

logger = logging.getLogger(__name__)

Counts = Counter[str]

MOST_FORMS_LISTED = 30
TAB = "\t"  # between a word and its form, in the key of a count


def find(
    words: str | Iterable[str],
    sources: StrPath | Iterable[StrPath],
    *,
    language: str | None = None,
    forms: Mapping[str, str | Collection[str]] | None = None,
    exclude: str | Collection[str] = (),
    sample: int | None = None,
    on_error: Callable[[InputError], None] | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[Instance]:
    """Find each occurrence of `words`, with the passage around it.

    Parameters
    ----------
    words : str or list of str
        Dictionary forms or phrases. Their inflections match too; ``bank.n`` takes a noun's only.
        An abbreviation (``US``) and an ordinary word (``us``) do not match each other.
    sources : path or list of paths
        Text, Markdown, HTML, DOCX, PDF or tables with a column ``text``, gzipped or not; folders;
        ``"-"`` for stdin.
    language : str, optional
        A code such as ``"de"``. By default each file's is identified.
    forms : mapping, optional
        More forms of a word, as in ``{"etxe": ["etxe*"]}``, where ``*`` is any ending.
    exclude : list of str
        Forms, or longer strings such as ``"bank holiday"``, within which nothing is found.
    sample : int, optional
        At most so many rows of each word, drawn evenly from the whole input, the same each time.
    on_error : callable, optional
        Called with the error of each unreadable file, after which the search goes on.
        By default the error is raised.
    encoding, columns
        As for `fastwsd.read`.

    Returns
    -------
    list of Instance
        Word by word, in the order of the text. Each one's ``row`` has the columns ``file``,
        ``line``, ``file_start``, ``file_end`` and, for a record with an id, ``document``. Its own
        id depends on the word, the passage and the file's name, not on the folder.

    Examples
    --------
    >>> find("bass", "examples/senses.csv")[0].target
    'bass'
    """
    search, counts = Search.of(words, language, forms, exclude), Counts()
    paths = list(map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources))
    inputs = Inputs(paths, on_error, options=ReadOptions(encoding, columns))
    found: dict[str, list[Instance]] = {word: [] for word in search.words}
    for instance in found_in(search, sample, inputs, counts):
        found[instance.word].append(instance)
    describe_forms(counts, search.words)
    return [instance for instances in found.values() for instance in instances]


def found_in(
    search: Search, sample: int | None, inputs: Inputs, counts: Counts | None = None
) -> Iterator[Instance]:
    """The rows in the order of the text. `counts` gets the forms of all the occurrences."""
    stretches, counts = read_stretches(search, inputs), Counts() if counts is None else counts
    with numbering() as number:
        for instance in instances_in(search, stretches, counts, sample):
            yield renamed(instance, number)


def read_stretches(search: Search, inputs: Inputs) -> Iterator[Stretch]:
    return inputs.read(
        lambda path, options: search.stretches(read_documents(path, options), shown(path))
    )


def instances_in(
    search: Search, stretches: Iterable[Stretch], counts: Counts, sample: int | None = None
) -> Iterator[Instance]:
    """The occurrences. Equal passages in files of one name have equal ids; see `numbering`."""

    def hits() -> Iterator[tuple[Stretch, Hit]]:
        for stretch in stretches:
            for hit in search.hits(stretch):
                counts[count_key(hit.word, stretch.text[hit.start : hit.end])] += 1
                yield stretch, hit

    return (instance_of(*one) for one in hits()) if sample is None else iter(drawn(hits(), sample))


def drawn(hits: Iterable[tuple[Stretch, Hit]], size: int) -> list[Instance]:
    """Of each word, those whose number draws the highest lot. A larger sample holds a smaller."""
    if not isinstance(size, int) or size < 1:
        raise InputError(f"A sample has a whole number of rows from 1 up, not {size!r}.")
    heaps: defaultdict[str, list[tuple[bytes, int, Instance]]] = defaultdict(list)
    seen = Counts()
    for number, (stretch, hit) in enumerate(hits):
        heap, seen[hit.word] = heaps[hit.word], seen[hit.word] + 1
        lot = blake2b(f"{hit.word} {seen[hit.word]}".encode(), digest_size=8).digest()
        if len(heap) < size:
            heapq.heappush(heap, (lot, number, instance_of(stretch, hit)))
        elif lot > heap[0][0]:
            heapq.heapreplace(heap, (lot, number, instance_of(stretch, hit)))
    chosen = {number: instance for heap in heaps.values() for _, number, instance in heap}
    return [chosen[number] for number in sorted(chosen)]


def instance_of(stretch: Stretch, hit: Hit) -> Instance:
    before, target, after = cut_passage(stretch.text, hit.start, hit.end)
    marked = f"{before}[[{target}]]{after}"
    digest = blake2b(f"{name_of(stretch.file)}\n{marked}".encode(), digest_size=5)
    # The word leads, or a spreadsheet would take 12e4567890 for a number.
    name = f"{hit.word.replace(' ', '_')}-{digest.hexdigest()}"
    row: Row = {
        "file": stretch.file,
        "line": hit.line,
        "file_start": stretch.origin + hit.start,
        "file_end": stretch.origin + hit.end,
    }
    if stretch.document:
        row["document"] = stretch.document
    span = len(before), len(before) + len(target)
    return Instance(hit.word, before + target + after, *span, name, row=row)


@lru_cache(maxsize=1)
def name_of(file: str) -> str:
    return Path(file).name


@lru_cache(maxsize=4096)
def count_key(word: str, target: str) -> str:
    """Capitals are counted apart, since they may be another word."""
    form = " ".join(as_read(target).split())
    return word + TAB + (form.lower() if form[1:].islower() and word.islower() else form)


def describe_forms(counts: Counts, words: Iterable[str] = ()) -> None:
    """List the forms found, so that a wrong one is seen at a glance, and the `words` not found."""
    forms: defaultdict[str, Counts] = defaultdict(Counter)
    for key, count in counts.items():
        if TAB in key:
            word, form = key.split(TAB)
            forms[word][printable(form)] += count
    for word, own in sorted(forms.items()):
        listed = [f"{form} {count:,}" for form, count in own.most_common(MOST_FORMS_LISTED)]
        more = f" and {len(own) - len(listed):,} more forms" if len(own) > len(listed) else ""
        logger.info(f"Found {word} ({own.total():,}): {', '.join(listed)}{more}.")
    if missing := [repr(word) for word in words if word not in forms]:
        logger.warning(f"No occurrence of {', '.join(missing)}.")


@contextmanager
def numbering() -> Iterator[Callable[[str], str]]:
    """Yield a function that adds -2, -3… to an id that it has seen."""
    with counting() as count:
        yield lambda name: name if (nth := count(name)) == 1 else f"{name}-{nth}"


def renamed(instance: Instance, number: Callable[[str], str]) -> Instance:
    name = number(instance.id)
    return instance if name == instance.id else replace(instance, id=name)
