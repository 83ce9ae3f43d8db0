"""The HTTP service and its workers."""
