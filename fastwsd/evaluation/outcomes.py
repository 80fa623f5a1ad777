"""What an experiment has finished, kept in its journal so that it can resume."""

import json
from pathlib import Path
from typing import NamedTuple

from fastwsd._utils.array_checks import ensure
from fastwsd._utils.journal import Journal
from fastwsd.errors import InputError
from fastwsd.evaluation.config import Config, Setting

VERSION = 1


class Outcome(NamedTuple):
    precision: str
    right: list[list[int]]  # by draw and part of speech
    validation: list[int]  # by draw: right answers in cross-validation; empty if it was not run


def resume_experiment(path: Path, identity: Config) -> tuple[Journal, dict[Setting, Outcome]]:
    """The journal and its outcomes. `identity`, the config and its inputs, must not change."""
    journal, afresh = Journal(path), f"delete {path.parent} or name another output folder"
    head = json.loads(json.dumps({"version": VERSION} | identity))
    if not journal.head and not journal.is_damaged:
        if path.parent.exists() and any(path.parent.glob("[!.]*")):
            raise InputError(f"{path.parent} holds other files. Name another output folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        journal.start(head)
    try:
        is_newer = journal.head["version"] > VERSION
        ensure(is_newer or not journal.is_damaged, "line")
        entries = [] if is_newer else journal.items()
        outcomes = {Setting(*setting): Outcome(*outcome) for setting, outcome in entries}
    except ValueError, TypeError, KeyError:
        raise InputError(f"{path} is damaged. To start again, {afresh}.") from None
    if is_newer:
        raise InputError(f"{path} is from a newer fastwsd. Upgrade, or {afresh}.")
    if changed := [key for key in head | journal.head if head.get(key) != journal.head.get(key)]:
        raise InputError(
            f"Cannot resume: these have changed since {path.parent} was started: "
            f"{', '.join(changed)}. Undo the change, or {afresh}."
        )
    return journal, outcomes
