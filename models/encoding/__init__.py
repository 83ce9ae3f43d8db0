"""From typed columns to the inputs and targets of a network."""
