"""Instances to vectors."""

from fastwsd.encoders.transformer import DEFAULT_MODEL, TransformerEncoder, encode

__all__ = ["DEFAULT_MODEL", "TransformerEncoder", "encode"]
