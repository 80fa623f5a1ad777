"""The journal of a run, in a hidden file beside its output.

Each result is stored under a digest of the job and the partition's content. So a run can only
reuse what it would have computed itself, whatever has changed since.
"""

import hashlib
import json
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from fastwsd._utils.files import hidden_beside, locked
from fastwsd._utils.journal import Journal
from fastwsd.errors import InputError, OverwriteError

logger = logging.getLogger(__name__)

HEAD = {"version": 3}


@contextmanager
def resuming(output: Path) -> Iterator[tuple[Journal, Path]]:
    """Lock the output, and yield its journal and a place to assemble it in.

    The journal is kept only if running again could finish the job.
    """
    path = hidden_beside(output, ".progress")
    with locked(output):
        path.touch(mode=0o600)  # It holds the user's text.
        journal, is_useful = Journal(path), False
        try:
            if journal.head != HEAD:
                if journal.head or journal.is_damaged:
                    logger.warning(f"The progress on {output} is damaged or of another version.")
                journal.start(HEAD)
            for draft in path.parent.glob(f"{path.stem}.*.tmp"):  # A run was killed while writing.
                draft.unlink(missing_ok=True)
            yield journal, path.with_suffix(f".{secrets.token_hex(4)}.tmp")
        except BaseException as error:
            would_recur = isinstance(error, InputError) and not isinstance(error, OverwriteError)
            is_useful = len(journal) > 0 and not would_recur
            raise
        finally:
            if is_useful:
                logger.info(f"The work on {output} is kept. Run the same command again to go on.")
            else:
                path.unlink(missing_ok=True)


def key_of_content(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=_as_json).encode()).hexdigest()[:32]


def _as_json(value: Any) -> Any:
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    return repr(value)  # a date in a cell, or a digest
