"""Fuzz one parser or loader: ``python fuzz/run.py readers.tables -max_total_time=60``.

The targets are readers.{tables,glossaries,workbooks,corpora,documents,html,pdf,vectors} and
loaders.{disambiguators,networks,taggers,lstms,journals}. Options are libFuzzer's. A fault is saved
as ``crash-…``; give that file in their place to repeat it.
"""

import logging
import os
import sys
import warnings
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

os.environ["HF_HUB_OFFLINE"] = "1"
logging.disable()


def main(target: str = "", *options: str) -> None:
    module, _, name = target.partition(".")
    if module not in ("readers", "loaders") or not name:
        sys.exit(__doc__)
    with TemporaryDirectory() as scratch:
        corpus, folder = Path(scratch, "corpus"), Path(scratch, "files")
        corpus.mkdir()
        folder.mkdir()
        # A format's module is imported when its first file is read.
        with atheris.instrument_imports(include=["fastwsd"]):
            from fastwsd.errors import InputError, ModelError

            cases = getattr(import_module(module), name)(folder)
            for number, (seed, attempt) in enumerate(cases):
                attempt(seed)  # A seed that is refused would teach the fuzzer nothing.
                (corpus / str(number)).write_bytes(bytes([number]) + seed)

        def try_input(data: bytes) -> None:
            with suppress(InputError, ModelError):
                if data:
                    cases[data[0] % len(cases)][1](data[1:])

        warnings.simplefilter("error", RuntimeWarning)  # NumPy's, of NaN and overflow
        is_repeat = any(not option.startswith("-") for option in options)
        inputs = [] if is_repeat else [str(corpus)]
        atheris.Setup([sys.argv[0], "-timeout=10", *options, *inputs], try_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
