"""Opens a model for tagging, and names it so that another process can open the same one."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from fastwsd._utils.files import StrPath
from fastwsd.encoders.presets import PRESETS
from fastwsd.encoders.transformer.adapters import BUNDLED
from fastwsd.encoders.transformer.encoder import TransformerEncoder
from fastwsd.errors import ModelError
from fastwsd.tagger.decoder import Decoder
from fastwsd.tagger.model_file import load_model

_REOPENING = threading.Lock()


class Origin(NamedTuple):
    """All that a pickled tagger holds."""

    model: str
    digest: str
    precision: str
    device: str
    n_jobs: int | None
    wordnet_only: bool = False


def open_decoder(
    source: StrPath, precision: str, device: str, n_jobs: int | None
) -> tuple[Decoder, Origin]:
    options: dict[str, Any] = {"precision": precision, "device": device, "n_jobs": n_jobs}
    if source in BUNDLED:  # Its encoder is known, and can load while the file is read.
        known = {
            name: PRESETS[str(source)][name] for name in ("model", "revision", "layers", "adapter")
        }
        with ThreadPoolExecutor(1) as pool:
            reading, encoder = (
                pool.submit(load_model, source),
                TransformerEncoder(**known, **options),
            )
            runtime, model = encoder.runtime(), reading.result()
    else:
        model = load_model(source)
        encoder = TransformerEncoder(**model.about["encoder"], **options)
        runtime = encoder.runtime(model.adapter())
    name = str(source if source in BUNDLED else Path(source).resolve())
    origin = Origin(name, model.digest(), precision, encoder.device, n_jobs and int(n_jobs))
    return Decoder(model, runtime), origin


def reopen_decoder(origin: Origin) -> Decoder:
    """Load once, however many copies of a tagger arrive in however many threads."""
    with _REOPENING:
        return _reopen(origin)


@lru_cache(maxsize=4)
def _reopen(origin: Origin) -> Decoder:
    decoder, found = open_decoder(origin.model, origin.precision, origin.device, origin.n_jobs)
    if found.digest != origin.digest:
        raise ModelError(
            f"The tagger {origin.model} here differs from the one that was pickled. Give every "
            "process the same file and version of fastwsd, or call Tagger.load again."
        )
    return decoder
