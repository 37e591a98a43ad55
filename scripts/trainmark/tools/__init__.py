"""The commands of `trainmark` that are more than one call."""
