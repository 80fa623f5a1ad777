"""asv benchmarks, and commands that print ratios to peers."""
