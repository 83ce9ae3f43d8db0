"""The types that every other part builds on."""
