"""Runs a command over inputs of any size, in bounded memory, and resumes it after a kill.

inputs → items → partitions → map(work) → rows → the journal → the output
"""
