"""Contextual vectors from a Hugging Face encoder.

Nothing here loads a model until a vector is missing from the cache.
"""

import hashlib
import logging
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastwsd._utils.cache import Cache, make_key
from fastwsd._utils.files import StrPath
from fastwsd._utils.progress import progress
from fastwsd.data.instance import Instance
from fastwsd.data.words.languages import joined, sample_of
from fastwsd.encoders.base import Encoder, checked_instances
from fastwsd.encoders.threads import TORCH_LOCK
from fastwsd.encoders.transformer import batches, topics
from fastwsd.encoders.transformer.adapters import adapter_revision, checked_adapter, with_adapter
from fastwsd.encoders.transformer.checkpoints import Adapter, Checkpoint, locate
from fastwsd.encoders.transformer.devices import choose_device
from fastwsd.encoders.transformer.passages import TargetSpan, crop
from fastwsd.errors import InputError, ModelError
from fastwsd.graph.threads import thread_count
from fastwsd.graph.vectors import Vectors

if TYPE_CHECKING:
    from fastwsd.encoders.transformer.runtime import Runtime

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "google-bert/bert-base-uncased"
PRECISIONS = ("auto", "int8", "float16", "float32")
VECTOR_VERSION = 2  # Raise it when the same settings would give other vectors.
SECONDS_BETWEEN_SAVES = 1
MOST_TOPIC = 100
# With more targets in a passage, a pass for each costs more than one full pass for all.
MANY_TARGETS, MANY_ROWS = 4, 500
MOST_UNKNOWN = 0.2  # the share of a text's letters that may lie in unknown pieces


class Tokens(NamedTuple):
    """A text's word pieces: (n, 2) character offsets and (n, d) vectors."""

    offsets: NDArray[np.int64]
    vectors: Vectors


class TransformerEncoder(Encoder):
    """Gives each instance the vector of its target in context.

    A vector is the mean over `layers` of the unit-length mean of the target's word pieces.

    Parameters
    ----------
    model : str or path
        The name of a Hugging Face encoder, or a folder that holds one.
    revision : str, optional
        A commit, branch or tag. By default, whichever copy is already downloaded.
    adapter : {"base", "fast"}, optional
        The bundled tagger whose adapter is merged into the model, which must be that tagger's.
        ``NAME@DIGEST``, as in `settings`, refuses any other edition of it.
    layers : sequence of int, optional
        0 is the embeddings and -1 the top layer. By default the two below the top, or the top four
        of a model with six layers or fewer.
    window : int
        About how many words on each side of the target are read. A text of up to three times as
        many words is read whole.
    keep : sequence of int
        How many pieces stay after layer 1, 2 and so on: those that the target attends to most.
        By default all do. For models laid out like BERT.
    topic : float
        If above 0, a vector of this length for the wider context's topic is joined to the
        target's. For models laid out like BERT.
    precision : {"auto", "int8", "float16", "float32"}
        "auto" is int8 on a CPU and float16 on a GPU if the model keeps its vectors that way, and
        otherwise float32.
    device : {"auto", "cpu", "cuda", "cuda:N", "mps"}
        "auto" uses a GPU where there is one that works.
    n_jobs : int, optional
        Threads. By default, one for each core that the process may use.
    cache : bool
        Whether to look up and store vectors on disk.
    progress : bool
        Whether to show progress on stderr.

    Attributes
    ----------
    precision_used, device_used : str
        After `encode`, what its vectors were computed with, even if they came from the cache.
    """

    def __init__(
        self,
        model: StrPath = DEFAULT_MODEL,
        *,
        revision: str | None = None,
        adapter: str | None = None,
        layers: Sequence[int] | None = None,
        window: int = 20,
        keep: Sequence[int] = (),
        topic: float = 0,
        precision: str = "auto",
        device: str = "auto",
        n_jobs: int | None = None,
        cache: bool = True,
        progress: bool = True,
    ) -> None:
        device = str(device)
        if layers is not None and (np.ndim(layers) != 1 or np.asarray(layers).dtype.kind != "i"):
            raise InputError(f"layers={layers!r}: give a list of layer numbers, such as [-2, -1].")
        if not isinstance(window, int | np.integer) or window < 1:
            raise InputError(f"window={window!r}: give a number of words, 1 or more.")
        if np.ndim(keep) != 1 or not all(isinstance(n, int | np.integer) and n > 0 for n in keep):
            raise InputError(f"keep={keep!r}: give a number of pieces for each layer, or none.")
        if not isinstance(topic, int | float) or not 0 <= topic <= MOST_TOPIC:
            raise InputError(f"topic={topic!r}: give a weight from 0 to {MOST_TOPIC}.")
        if precision not in PRECISIONS:
            raise InputError(f"Unknown precision {precision!r}. Use {', '.join(PRECISIONS)}.")
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
            raise InputError(f"Unknown device {device!r}. Use auto, cpu, cuda, cuda:N or mps.")
        if precision == "int8" and device not in ("auto", "cpu"):
            raise InputError(f"int8 runs on the CPU only. Use precision 'auto' on {device}.")
        self.model, self.revision = os.fspath(model), revision
        self.adapter = None if adapter is None else checked_adapter(adapter)
        self.layers = None if layers is None else tuple(map(int, layers))
        self.window, self.keep = int(window), tuple(map(int, keep))
        self.topic = float(topic)
        self.precision, self.device, self.n_jobs = precision, device, n_jobs
        self.cache, self.progress = cache, progress
        self.precision_used = self.device_used = ""

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments that rebuild this encoder, with its exact revision, as JSON."""
        return {
            "model": self._checkpoint.name,
            "revision": self._checkpoint.revision,
            "layers": None if self.layers is None else list(self.layers),
            "window": self.window,
            "precision": self.precision,
        } | self._extras

    def __getstate__(self) -> dict[str, Any]:
        """The exact revision travels, but not its folder, which another machine has elsewhere."""
        state = vars(self) | {name: self.settings[name] for name in ("model", "revision")}
        state.pop("_checkpoint", None)
        state.pop("_adapted_checkpoint", None)
        return state

    def runtime(self, adapter: Adapter | None = None) -> "Runtime":
        """Load and prepare the model. The result names the `precision` and `device` in use.

        A low-rank `adapter` is merged into the returned network only, in place of our own.
        """
        checkpoint = self._checkpoint.adapted(adapter) if adapter else self._adapted_checkpoint
        from fastwsd.encoders.transformer.runtime import load

        device = choose_device(self.device, self.precision)
        with TORCH_LOCK:  # Threads that want the same model load it once.
            return load(checkpoint, self.layers, self.precision, device, thread_count(self.n_jobs))

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        """Return the targets' vectors, shaped (n_instances, width)."""
        texts = _group_by_text(instances)
        count = sum(map(len, texts.values()))
        cache = Cache(enabled=self.cache)

        # Only a loaded model can say what "auto" means here. If all the rows are stored under
        # what it meant last time, there is no need to ask.
        request = self._key("meaning of", self.precision, self.device)
        last_time = (cache.get(request) or b"").decode().split()
        vectors, missing = _look_up(cache, self._key(*last_time), texts, count)
        if vectors is not None and not missing:
            self.precision_used, self.device_used = last_time
            return vectors
        runtime = self.runtime()
        self.precision_used, self.device_used = now = [runtime.precision, runtime.device]
        if now != last_time:
            cache.put("models", {request: " ".join(now).encode()})
            vectors, missing = _look_up(cache, self._key(*now), texts, count)
        if vectors is None:
            vectors = np.empty((count, self._width(runtime)), np.float32)

        keys = _row_keys(self._key(*now), missing) if cache.enabled else {}
        unsaved: dict[bytes, bytes] = {}
        last_save = time.monotonic()
        try:
            for rows in self._compute(runtime, missing, vectors):
                if cache.enabled:
                    unsaved |= {keys[row]: vectors[row].tobytes() for row in rows}
                if time.monotonic() - last_save >= SECONDS_BETWEEN_SAVES:
                    cache.put("vectors", unsaved)
                    unsaved, last_save = {}, time.monotonic()
        finally:
            cache.put("vectors", unsaved)
        return vectors

    def fitted_to(self, instances: Sequence[Instance]) -> Self:
        """Itself, unless its tokenizer has no pieces for much of the text: that is an error."""
        sample = sample_of(joined(instance.text for instance in instances))
        letters = "".join(filter(str.isalpha, sample))
        # Every tokenizer has ASCII, so most text need not wait for this one to load.
        if len(letters.encode("ascii", "ignore")) >= (1 - MOST_UNKNOWN) * len(letters):
            return self
        unknown = "".join(filter(str.isalpha, self.runtime().splitter.unknown(sample)))
        if (share := len(unknown) / len(letters)) > MOST_UNKNOWN:
            raise ModelError(
                f"{self.model} turns {share:.0%} of this text into unknown pieces, so its senses "
                "would be guesses. Use --model multilingual, or an encoder for this language."
            )
        return self

    def without_dropping(self) -> Encoder:
        """The same encoder, with every piece kept."""
        return self.alongside(self.settings | {"keep": ()}) if self.keep else self

    def alongside(self, settings: Mapping[str, Any]) -> Encoder:
        """Another transformer, with this one's device, threads and cache."""
        names = ("precision", "device", "n_jobs", "cache", "progress")
        return TransformerEncoder(**{name: getattr(self, name) for name in names} | dict(settings))

    def encode_tokens(self, texts: Iterable[str]) -> list[Tokens]:
        """Return every word piece of each text, with the vector it would get as a target.

        These vectors are not cached.
        """
        if isinstance(texts, str):
            raise InputError("encode_tokens takes a list of texts. Put the text in a list.")
        texts, runtime = list(texts), self.runtime()
        targets: dict[str, list[TargetSpan]] = defaultdict(list)
        spans, count = [], 0
        for text in texts:
            [encoding] = runtime.splitter.tokenize([text])
            offsets = [(start, end) for start, end in encoding.offsets if start < end]
            targets[text] += [TargetSpan(count + n, *span) for n, span in enumerate(offsets)]
            spans.append((np.array(offsets, np.int64).reshape(-1, 2), count))
            count += len(offsets)
        vectors = np.empty((count, self._width(runtime)), np.float32)
        for _ in self._compute(runtime, targets, vectors):
            pass
        return [Tokens(found, vectors[first : first + len(found)]) for found, first in spans]

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return locate(self.model, self.revision)

    @cached_property
    def _adapted_checkpoint(self) -> Checkpoint:
        if not self.adapter:
            return self._checkpoint
        return with_adapter(self._checkpoint, self.adapter)

    @property
    def _extras(self) -> dict[str, Any]:
        """The settings that are off by default, where they are in use."""
        adapter = self.adapter and f"{self.adapter}@{adapter_revision(self.adapter)}"
        extras = {"adapter": adapter, "keep": list(self.keep), "topic": self.topic}
        return {name: value for name, value in extras.items() if value}

    def _key(self, *parts: str) -> bytes:
        shared = VECTOR_VERSION, self._checkpoint.revision, self.layers, self.window
        return make_key(*shared, *self._extras.items(), *parts)

    def _width(self, runtime: "Runtime") -> int:
        width = runtime.network.width
        return width + min(width, topics.WIDTH) if self.topic else width

    def _compute(
        self, runtime: "Runtime", texts: Mapping[str, list[TargetSpan]], vectors: Vectors
    ) -> Iterator[list[int]]:
        """Fill in the targets' rows of `vectors`, and yield the row numbers as they are done."""
        network = runtime.network
        if (self.keep or self.topic) and not network.is_like_bert:
            raise ModelError(f"{self.model} is not laid out like BERT. Leave out keep and topic.")
        if self.topic:
            finder = topics.Topics(runtime.splitter, network.word_embeddings(), texts)
        total = sum(map(len, texts.values()))
        contexts = crop(texts, self.window)
        if self.keep and total > MANY_ROWS and total > MANY_TARGETS * len(contexts):
            logger.warning("Many rows share each passage, so --no-drop (drop=False) is quicker.")
        description = f"Encoding ({runtime.precision}, {runtime.device})"
        with progress(description, total, show=self.progress) as advance:
            for passages in runtime.splitter.passages(contexts):
                results = batches.run(network, passages, runtime.threads, self.keep)
                with closing(results):
                    for rows, found in results:
                        if not np.isfinite(found).all():
                            raise ModelError(
                                f"{self.model} gave infinite or NaN vectors in {runtime.precision}."
                                " Use precision 'float32', or if that fails too, another model."
                            )
                        vectors[rows, : network.width] = found
                        if self.topic:  # A batch at a time, so that finished rows can be saved.
                            vectors[rows, network.width :] = self.topic * finder.of(rows)
                        advance(len(rows))
                        yield rows


def _group_by_text(instances: Iterable[Instance]) -> dict[str, list[TargetSpan]]:
    texts = defaultdict(list)
    for row, instance in enumerate(checked_instances(instances)):
        texts[instance.text].append(TargetSpan(row, instance.start, instance.end))
    return texts


def _row_keys(scope: bytes, texts: Mapping[str, list[TargetSpan]]) -> dict[int, bytes]:
    keys = {}
    for text, targets in texts.items():
        digest = hashlib.sha256(scope + text.encode(errors="surrogatepass")).digest()
        for row, start, end in targets:
            keys[row] = hashlib.sha256(b"%b %d %d" % (digest, start, end)).digest()[:16]
    return keys


def _look_up(
    cache: Cache, scope: bytes, texts: Mapping[str, list[TargetSpan]], count: int
) -> tuple[Vectors | None, Mapping[str, list[TargetSpan]]]:
    """Return the stored vectors in their rows (None if there are none), and the other targets."""
    if not cache.enabled:
        return None, texts
    rows = defaultdict(list)
    for row, key in _row_keys(scope, texts).items():
        rows[key].append(row)
    vectors, found = None, set()
    for key, value in cache.get_many(list(rows)):
        vector = np.frombuffer(value, np.float32)
        if vectors is None:
            vectors = np.empty((count, len(vector)), np.float32)
        vectors[rows[key]] = vector
        found.update(rows[key])
    missing = {text: [t for t in targets if t.row not in found] for text, targets in texts.items()}
    return vectors, {text: targets for text, targets in missing.items() if targets}
