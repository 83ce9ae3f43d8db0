"""Upload a table, train a neural network on it, call it over HTTP."""
