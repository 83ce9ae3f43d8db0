"""Benchmarks against peers; docs/benchmarks.md has the method and the figures."""
