"""Vectors and some labels in, class scores out. Knows no text."""
