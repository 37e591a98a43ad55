"""The acceptance of a fleet: which trials come next, and which hosts and links are bad."""
