"""Works out which runs of a plan are due, and groups them into jobs."""
