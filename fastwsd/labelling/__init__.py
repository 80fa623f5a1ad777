"""Your own senses: finds occurrences, asks for labels, and reports on the result."""
