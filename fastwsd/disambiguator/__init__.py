"""Your own senses: an encoder joined to a method, its results and its saving."""
