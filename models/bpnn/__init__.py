"""Back-propagation networks."""
