"""Makes the encoder that a user asks for, and encodes with it."""

from collections.abc import Iterable, Sequence
from typing import Any

from fastwsd._utils.files import StrPath
from fastwsd.data.instance import Instance
from fastwsd.encoders.default import DefaultEncoder
from fastwsd.encoders.named import AUTO, Encoder, named_encoder, without_tags
from fastwsd.encoders.transformer.encoder import TransformerEncoder
from fastwsd.graph.vectors import Vectors


def make_encoder(model: StrPath = AUTO, *, pos: bool = False, **options: Any) -> Encoder:
    """Build an encoder. ``make_encoder(**encoder.settings)`` gives the same one again.

    Parameters
    ----------
    model : str or path
        "base" for English, "multilingual", or "auto" for whichever suits the rows; or a Hugging
        Face encoder's name or folder, a file of word vectors, a file made by
        ``fastwsd train lstm``, or "cues".
    pos : bool
        Join the part-of-speech tags around the target to its vector.
    **options
        Those of the encoder's class. The ones that say how a transformer runs are always allowed.
    """
    if model == AUTO:
        return DefaultEncoder(pos=pos, **options)
    return named_encoder(model, pos=pos, **options)


def encode(instances: Iterable[Instance], model: StrPath = AUTO, **options: Any) -> Vectors:
    """A vector for each instance: its target in its context.

    Parameters
    ----------
    instances : iterable of Instance
    model : str or path
        "auto", "base", "multilingual", or a name or file as for `fastwsd.encoders.make_encoder`.
    **options
        For the encoder, such as `precision`, `device` and `cache`.

    Returns
    -------
    float32 array of shape (n, d)

    Examples
    --------
    >>> import fastwsd
    >>> encode(fastwsd.read([{"word": "bank", "text": "Both banks flooded."}])).shape
    (1, 768)
    """
    encoder, instances = make_encoder(model, **options), list(instances)
    check_vocabulary(encoder, instances)
    return encoder.encode(instances)


def check_vocabulary(encoder: Encoder, instances: Sequence[Instance]) -> None:
    """Refuse a transformer of the user's choice that cannot read the text's script."""
    inner = without_tags(encoder)
    if not isinstance(encoder, DefaultEncoder) and isinstance(inner, TransformerEncoder):
        inner.check_vocabulary(one.text for one in instances if isinstance(one, Instance))
