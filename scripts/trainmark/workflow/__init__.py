"""What the Snakefile calls, so that its rules hold no logic."""
