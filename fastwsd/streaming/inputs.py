"""Goes through the files and folders that a user names, past any that cannot be read."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from fastwsd.corpora.blocks import NotTextError
from fastwsd.corpora.documents import TEXT_SUFFIXES, corpus_format, files_in, looks_like_text, shown
from fastwsd.corpora.keys import is_key
from fastwsd.corpora.tables import some, suffix_of
from fastwsd.errors import InputError
from fastwsd.files import StrPath, is_sealed
from fastwsd.streaming.partitions import Item, partitions

logger = logging.getLogger(__name__)

HELD_CHARACTERS = 1 << 18


class Inputs:
    """Files and folders, of which those with `suffixes` are read; ``.xml`` means any corpus.

    The errors of unreadable files go to `on_error`, and are counted in `failures`. The `output`
    of the run is not read where it merely lies in a folder.
    """

    def __init__(
        self,
        sources: StrPath | Iterable[StrPath],
        on_error: Callable[[InputError], None] | None = None,
        suffixes: Collection[str] = TEXT_SUFFIXES,
        output: Path | None = None,
    ) -> None:
        sources = [sources] if isinstance(sources, str | os.PathLike) else sources
        self.paths, self.suffixes, self.output = list(map(Path, sources)), suffixes, output
        self.on_error, self.successes, self.failures = on_error, 0, 0

    def read(self, reader: Callable[[Path], Iterable[Item]]) -> Iterator[Item]:
        """The items of each file in turn. They are held back a while, so that a faulty file gives
        none unless it is large."""
        skipped = defaultdict(list)
        for path, is_named in self.files(self._fail):
            is_begun = False
            try:
                if not is_named and not self._is_wanted(path):
                    raise NotTextError
                for held in partitions(reader(path), HELD_CHARACTERS):
                    is_begun = True
                    yield from held
                self.successes += 1
            except (InputError, OSError) as error:
                if isinstance(error, NotTextError) and not is_named and not is_begun:
                    skipped[suffix_of(path)].append(shown(path))
                else:
                    self._fail(error, path, is_begun)
        for names in skipped.values():
            logger.warning(f"Skipped, as not running text: {some(names)}")

    def files(
        self, on_error: Callable[[OSError], None] = lambda error: None
    ) -> Iterator[tuple[Path, bool]]:
        """Each file once, and whether it was named itself rather than met in a folder."""
        named = {os.path.realpath(path) for path in self.paths}
        seen = {os.path.realpath(self.output)} - named if self.output else set()
        for path in self.paths:
            for file in files_in(path, on_error) if path.is_dir() else [path]:
                if (real := os.path.realpath(file)) not in seen:
                    seen.add(real)
                    yield file, real in named

    def preview(self) -> "Inputs":
        """The inputs that can be read twice, without their errors."""
        paths = [path for path in self.paths if path.is_file() or path.is_dir()]
        return Inputs(paths, lambda error: None, self.suffixes, self.output)

    def hold_output(self) -> bool:
        """Whether the output is one of the files, other than an earlier output in a folder."""
        if not (output := self.output) or not output.is_file():
            return False
        return any(
            path.exists()
            and path.samefile(output)
            and (is_named or (self._is_wanted(path) and not is_sealed(path)))
            for path, is_named in Inputs(self.paths).files()
        )

    def _is_wanted(self, path: Path) -> bool:
        if suffix_of(path) != ".xml" and looks_like_text(path, self.suffixes):
            return not is_key(path)
        return ".xml" in self.suffixes and corpus_format(path) is not None

    def _fail(
        self, error: InputError | OSError, path: Path | None = None, is_begun: bool = False
    ) -> None:
        if isinstance(error, OSError):
            name = shown(error.filename or path or "")
            error = InputError(f"{name}: {error.strerror or error}. Check the path.")
        if self.on_error is None:
            raise error from None
        self.failures += 1
        self.on_error(InputError(f"{error} Only its first part was read.") if is_begun else error)
