"""Finds words in text, in any language and in all their forms."""
