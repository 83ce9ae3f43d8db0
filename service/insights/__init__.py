"""What can be asked of a published model besides predictions."""
