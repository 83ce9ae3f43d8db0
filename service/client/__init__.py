"""The commands `train` and `predict`, which know the service only by its public API."""
