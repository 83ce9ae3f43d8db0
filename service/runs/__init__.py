"""Training runs: accepting them, the ledger that hands them out, and reading them."""
