"""Says where the time of a step goes, and which of its parts differ between two cells."""
