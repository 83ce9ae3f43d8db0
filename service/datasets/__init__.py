"""Uploaded tables: reading, profiling and storing them."""
