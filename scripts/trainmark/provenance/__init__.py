"""What a run depends on beyond its cell's identity: how that is recorded, and whether it has changed."""
