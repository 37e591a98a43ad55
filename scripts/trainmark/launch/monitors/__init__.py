"""Measures the memory, the GPUs and the load of other programs during a run."""
