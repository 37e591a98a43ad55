"""Asks Slurm about its nodes and jobs, and submits whole allocations."""
