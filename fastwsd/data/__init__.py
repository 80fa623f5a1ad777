"""Instances and the files that hold them. Knows no vectors."""
