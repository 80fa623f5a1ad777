"""Finished work in a file that only grows, so that a run can resume after a kill.

Its first line says what the work belongs to. Each other line is ``[key, value, checksum]``.
"""

import json
import zlib
from pathlib import Path
from typing import Any

from fastwsd._utils.array_checks import ensure
from fastwsd._utils.decoding import parse_json
from fastwsd._utils.unpacking import read_lines
from fastwsd.errors import FastWSDError


class Journal:
    """JSON values by key. Only their places in the file are held in memory.

    Attributes
    ----------
    head : dict
        The first line; empty in a new journal.
    is_damaged : bool
        Whether a whole line could not be read. Its entry is missing.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.is_damaged = path, False
        self.head: dict[str, Any] = {}
        self._places: dict[bytes, int] = {}
        self._end = 0
        if not path.exists():
            return
        with path.open("rb") as file:
            for line in read_lines(file, path):
                if line.endswith(b"\n"):  # A kill can cut the last one short.
                    self._take(line)
                    self._end += len(line)

    def start(self, head: dict[str, Any]) -> None:
        """Forget every entry."""
        self.head, self._places, self._end = head, {}, 0
        self._append(json.dumps(head).encode() + b"\n")

    def add(self, key: Any, value: Any) -> None:
        entry, place = _compact([key, value]), self._end
        self._append(b"%b,%d]\n" % (entry[:-1], _checksum(entry)))
        self._places[_compact(key)] = place

    def get(self, key: Any) -> Any:
        place = self._places.get(_compact(key))
        return None if place is None else self._entry_at(place)[1]

    def items(self) -> list[tuple[Any, Any]]:
        return [self._entry_at(place) for place in self._places.values()]

    def __len__(self) -> int:
        return len(self._places)

    def _take(self, line: bytes) -> None:
        try:
            if not self._end:
                self.head = dict(parse_json(line.decode()))
                return
            key, _, checksum = parse_json(line.decode())
            # A changed digit would otherwise pass for a result.
            ensure(checksum == _checksum(line[: line.rindex(b",")] + b"]"), "checksum")
            self._places[_compact(key)] = self._end
        except ValueError, TypeError:
            self.is_damaged = True

    def _entry_at(self, place: int) -> tuple[Any, Any]:
        with self.path.open("rb") as file:
            file.seek(place)
            key, value, _ = json.loads(file.readline())
        return key, value

    def _append(self, line: bytes) -> None:
        try:
            with self.path.open("ab") as file:
                file.truncate(self._end)
                file.write(line)
        except OSError as error:
            raise FastWSDError(
                f"Cannot keep the progress in {self.path}: {error.strerror}. Check the disk, and "
                "run again."
            ) from None
        self._end += len(line)


def _compact(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _checksum(entry: bytes) -> int:
    return zlib.crc32(entry + b"\n")
