"""Published models: their names, versions, aliases and weights."""
