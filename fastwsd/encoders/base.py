"""What every encoder can do."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fastwsd.data.instance import Instance
from fastwsd.errors import InputError
from fastwsd.graph.vectors import Vectors, as_vectors, not_finite


class Encoder:
    """Turns instances into vectors. A subclass defines `encode` and, to be saved, `settings`.

    Attributes
    ----------
    needs_fit : bool
        Whether it has yet to learn from the text, as cue words do. Then `encode` learns from the
        first instances that it gets.
    precision_used : str
        What the last vectors were computed in.
    """

    needs_fit = False
    precision_used = "float32"

    @property
    def settings(self) -> dict[str, Any]:
        """The keyword arguments of `make_encoder` that rebuild it, as JSON; or else empty."""
        return {}

    def fitted_to(self, instances: Sequence[Instance]) -> "Encoder":
        """The encoder to use for these instances and their like. This one is left as it is."""
        return self

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        """A float32 vector for each instance, shaped (n, d)."""
        raise NotImplementedError

    def encode_lazily(self, instances: Iterable[Instance]) -> Any:
        """`encode`'s array or, to save memory, an object that makes the rows it is indexed with."""
        return self.encode(instances)

    def without_dropping(self) -> "Encoder":
        """An encoder of the same space that reads every piece. A definition needs them all."""
        return self

    def alongside(self, settings: Mapping[str, Any]) -> "Encoder":
        """Another transformer, with this one's device, threads and cache."""
        raise NotImplementedError


class ForeignEncoder(Encoder):
    """A caller's own object with ``encode(instances)``, whose vectors are checked."""

    def __init__(self, encoder: Any) -> None:
        if not callable(getattr(encoder, "encode", None)):
            raise InputError(f"{encoder!r:.60} is no model's name, and has no encode(instances).")
        self.encoder = encoder

    def encode(self, instances: Iterable[Instance]) -> Vectors:
        instances, name = list(instances), "The encoder's output"
        vectors = as_vectors(self.encoder.encode(instances), name)
        if len(vectors) != len(instances):
            raise InputError(
                f"The encoder gave {len(vectors)} vectors for {len(instances)} instances."
            )
        if not np.isfinite([vectors.min(initial=0), vectors.max(initial=0)]).all():
            raise not_finite(**{name: vectors})
        return vectors.astype(np.float32, copy=False)


def checked_instances(instances: Iterable[Instance]) -> list[Instance]:
    instances = list(instances)
    for instance in instances:
        if not isinstance(instance, Instance):
            raise InputError(
                f"Expected instances, but got a {type(instance).__name__}. Pass files, tables "
                "and rows through fastwsd.read() first."
            )
    return instances
