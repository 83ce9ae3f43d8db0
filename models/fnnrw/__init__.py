"""Decomposed feed-forward networks with random weights."""
