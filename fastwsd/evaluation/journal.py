"""What an experiment has finished, a JSON line for each setting, so that it can resume."""

import json
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from fastwsd._utils.array_checks import ensure
from fastwsd._utils.decoding import parse_json
from fastwsd._utils.files import atomic_write
from fastwsd._utils.unpacking import read_bytes
from fastwsd.errors import InputError
from fastwsd.evaluation.config import Config, Setting

VERSION = 1


class Outcome(NamedTuple):
    precision: str
    right: list[list[int]]  # by draw and part of speech
    validation: list[int]  # by draw: right answers in cross-validation; empty if it was not run


class Journal:
    """Its first line holds the config and digests of the inputs, which must not change."""

    def __init__(self, path: Path, identity: Config) -> None:
        self.path = path
        self.outcomes: dict[Setting, Outcome] = {}
        head = json.loads(json.dumps({"version": VERSION} | identity))
        # A kill can cut the last line short.
        lines = read_bytes(path).split(b"\n")[:-1] if path.exists() else []
        if lines:
            self._resume(lines, head)
        elif path.parent.exists() and any(path.parent.glob("[!.]*")):
            raise InputError(f"{path.parent} holds other files. Name another output folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.writelines(line + b"\n" for line in lines or [json.dumps(head).encode()])

    def add(self, setting: Setting, outcome: Outcome) -> None:
        self.outcomes[setting] = outcome
        with self.path.open("ab") as file:
            file.write(_line([setting, outcome, _checksum(setting, outcome)]))

    def _resume(self, lines: list[bytes], head: dict[str, Any]) -> None:
        afresh = f"delete {self.path.parent} or name another output folder"
        try:
            before = parse_json(lines[0].decode())
            if before["version"] > VERSION:
                raise InputError(f"{self.path} is from a newer fastwsd. Upgrade, or {afresh}.")
            changed = [key for key in {**head, **before} if head.get(key) != before.get(key)]
            for line in lines[1:]:
                setting, outcome, checksum = parse_json(line.decode())
                ensure(checksum == _checksum(setting, outcome), "checksum")
                self.outcomes[Setting(*setting)] = Outcome(*outcome)
        except InputError:
            raise
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{self.path} is damaged. To start again, {afresh}.") from None
        if changed:
            raise InputError(
                f"Cannot resume: these have changed since {self.path.parent} was started: "
                f"{', '.join(changed)}. Undo the change, or {afresh}."
            )


def _line(record: Any) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def _checksum(setting: Any, outcome: Any) -> int:
    """A changed digit would otherwise pass for a result."""
    return zlib.crc32(_line([setting, outcome]))
