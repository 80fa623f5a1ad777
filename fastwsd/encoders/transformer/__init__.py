"""Contextual vectors from a Hugging Face encoder, in int8 where that keeps them."""
