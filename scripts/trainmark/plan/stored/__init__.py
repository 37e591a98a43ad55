"""Plans that come from stored results, and not from a config."""
