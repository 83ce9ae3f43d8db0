"""The NumPy core: no HTTP, SQL or storage."""
