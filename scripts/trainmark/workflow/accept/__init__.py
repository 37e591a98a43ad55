"""`trainmark accept`: probes every node of a pool, round by round, until each has a verdict."""
