"""Taking a model out as a file, and putting one in."""
