"""Distances, nearest neighbours and k-NN graphs. Knows no text."""
