"""Trains a tagger. Tagging imports none of this."""
