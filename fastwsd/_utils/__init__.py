"""Plumbing that knows nothing of word senses."""
