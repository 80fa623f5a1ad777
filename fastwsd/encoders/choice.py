"""Makes the encoder that a user asks for, and encodes with it."""

import os
from collections.abc import Iterable
from typing import Any

from fastwsd._utils.files import StrPath
from fastwsd.data.instance import Instance
from fastwsd.encoders.auto import AutoEncoder
from fastwsd.encoders.base import Encoder, ForeignEncoder, checked_instances
from fastwsd.encoders.registry import AUTO, named_encoder
from fastwsd.errors import InputError
from fastwsd.graph.vectors import Vectors


def make_encoder(
    model: StrPath = AUTO, *, pos: bool = False, drop: bool = True, **options: Any
) -> Encoder:
    """Build an encoder. ``make_encoder(**encoder.settings)`` gives the same one again.

    Parameters
    ----------
    model : str or path
        "base" or "fast" for English, "multilingual", or "auto" for whichever suits the rows; or
        a Hugging Face encoder's name or folder, a file of word vectors, a file made by
        ``fastwsd train lstm``, or "cues".
    pos : bool
        Join the part-of-speech tags around the target to its vector.
    drop : bool
        Whether "base" and "fast" drop the pieces that the target attends to least.
    **options
        Those of the encoder's class. The ones that say how a transformer runs are always allowed.
    """
    if model == AUTO:
        return AutoEncoder(pos=pos, drop=drop, **options)
    return named_encoder(model, pos=pos, drop=drop, **options)


def encode(instances: Iterable[Instance], model: StrPath = AUTO, **options: Any) -> Vectors:
    """A vector for each instance: its target in its context.

    Parameters
    ----------
    instances : iterable of Instance
    model : str or path
        "auto", "base", "fast", "multilingual", or a name or file as for `make_encoder`.
    **options
        For the encoder, such as `precision`, `device` and `cache`.

    Returns
    -------
    float32 array of shape (n, d)

    Examples
    --------
    >>> import fastwsd
    >>> encode(fastwsd.read([{"word": "bank", "text": "Both banks flooded."}])).shape
    (1, 1152)
    """
    instances = checked_instances(instances)
    return make_encoder(model, **options).fitted_to(instances).encode(instances)


def as_encoder(model: Any, **options: Any) -> Encoder:
    """The encoder of a name and its options, a ready one, or any object with ``encode``."""
    if isinstance(model, str | os.PathLike):
        return make_encoder(model, **options)
    if options:
        raise InputError("Give a model's name with options, or a ready encoder without them.")
    return model if isinstance(model, Encoder) else ForeignEncoder(model)
