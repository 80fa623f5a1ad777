"""Goes through the files and folders that a user names, past any that cannot be read."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fastwsd._utils.decoding import NotTextError
from fastwsd._utils.files import files_in, shown
from fastwsd._utils.partitions import HasText, partitions
from fastwsd._utils.scratch import counting
from fastwsd._utils.unpacking import STANDARD_INPUT, suffix_of
from fastwsd.data.documents import looks_like_text
from fastwsd.data.formats.key import is_key
from fastwsd.data.formats.registry import TEXT_SUFFIXES
from fastwsd.data.instance import Instance
from fastwsd.data.options import DEFAULTS, ReadOptions
from fastwsd.data.output import Content, Output
from fastwsd.data.parts import is_corpus
from fastwsd.errors import InputError, some

logger = logging.getLogger(__name__)

HELD_CHARACTERS = 1 << 18


@dataclass
class Inputs:
    """Files and folders. In a folder, files with `suffixes` are read, and `corpora` if it is set.

    The errors of unreadable files go to `on_error`, or else are raised. The `output` of the run is
    not read where it merely lies in a folder.
    """

    paths: Sequence[Path]
    on_error: Callable[[InputError], None] | None = None
    output: Path | None = None
    suffixes: Collection[str] = frozenset(TEXT_SUFFIXES)
    corpora: bool = False
    options: ReadOptions = DEFAULTS
    successes: int = field(default=0, init=False)
    failures: int = field(default=0, init=False)

    def read[Item: HasText](
        self, reader: Callable[[Path, ReadOptions], Iterable[Item]]
    ) -> Iterator[Item]:
        """The items of each file in turn. They are held back a while, so that a faulty file gives
        none unless it is large."""
        skipped = defaultdict(list)
        for path, is_named in self.files(self._fail):
            is_begun = False
            try:
                if not is_named and not self._is_wanted(path):
                    raise NotTextError
                for held in partitions(reader(path, self.options), HELD_CHARACTERS):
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
        ignored = {os.path.realpath(self.output)} - named if self.output else set()
        with counting() as count:
            for path in self.paths:
                for file in files_in(path, on_error) if path.is_dir() else [path]:
                    real = os.path.realpath(file)
                    if real not in ignored and count(os.fsencode(real)) == 1:
                        yield file, real in named

    def preview(self) -> "Inputs":
        """The inputs that can be read twice, without their errors."""
        paths = [path for path in self.paths if path.is_file() or path.is_dir()]
        return replace(self, paths=paths, on_error=lambda error: None)

    def open_output(
        self, content: Content, read: Callable[["Inputs"], Iterable[Instance]], *, force: bool
    ) -> Output:
        """`read` gives its instances, which are gone through only if an old file is at stake."""
        # An output that merely lies in a folder is no input.
        named = [Path("/dev/stdin") if path == STANDARD_INPUT else path for path in self.paths]
        instances = read(self.preview())
        return Output(
            self.output, instances, content, inputs=named, options=self.options, force=force
        )

    def _is_wanted(self, path: Path) -> bool:
        if looks_like_text(path, self.suffixes):
            return not is_key(path)
        return self.corpora and path.is_file() and is_corpus(path)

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
