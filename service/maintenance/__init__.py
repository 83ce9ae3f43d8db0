"""Backups, and the work that keeps a running service tidy and informed."""
