"""Instances to vectors."""

from fastwsd.encoders.base import Encoder
from fastwsd.encoders.choice import encode, make_encoder
from fastwsd.encoders.transformer.encoder import DEFAULT_MODEL, TransformerEncoder

__all__ = ["DEFAULT_MODEL", "Encoder", "TransformerEncoder", "encode", "make_encoder"]
