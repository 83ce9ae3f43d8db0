"""Training queued runs, each in a process of its own."""
