"""Checks of a model file from outside, which may hold anything."""
